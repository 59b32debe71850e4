package bundle

import "strings"

// The suffixes that follow a bundle name in the drop directory.
const (
	ReadySuffix      = ".ready"
	CancelSuffix     = ".cancel"
	ReceiptSuffix    = ".receipt.json"
	SucceededSuffix  = ".succeeded"
	FailedSuffix     = ".failed"
	OutputSuffix     = ".output"
	OutputTextSuffix = ".output.txt"
	ZipSuffix        = ".job.zip"
	TarSuffix        = ".job.tar.gz"
)

// DescriptorNames are the names of a descriptor in a directory or an archive. A
// loose descriptor is called NAME, a dot, and one of these.
var DescriptorNames = []string{"job.toml", "job.properties", "job.xml"}

// CutSuffix returns file without one of suffixes, which are matched case-insensitively.
func CutSuffix(file string, suffixes ...string) (before string, found bool) {
	for _, suffix := range suffixes {
		if at := len(file) - len(suffix); at > 0 && strings.EqualFold(file[at:], suffix) {
			return file[:at], true
		}
	}
	return file, false
}
