package collect

import (
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

func TestRemoteFileSystemRequiresMarker(t *testing.T) {
	for entryFile, expected := range map[string]bool{"wc.job.toml": true, "wc/job.xml": true, "wc.job.zip": false} {
		u := &Upload{EntryFile: safedir.Entry{Path: entryFile}, collector: &Collector{}}
		if local, hdfsPath := u.GetMarkerReason(false), u.GetMarkerReason(true); local != "" || (hdfsPath != "") != expected {
			t.Errorf("%s: the reason is %q on a local file system and %q on a remote one", entryFile, local, hdfsPath)
		}
	}
}

func TestMayBeTruncated(t *testing.T) {
	kibibyte := strings.Repeat("x", 1<<10)
	for suffix, expected := range map[string]bool{"": false, "x": true, "\n": false, "\r": false, "\n\x00": false, "x\x00": true} {
		if actual := mayBeTruncated("job.properties", []byte(kibibyte+suffix)); actual != expected {
			t.Errorf("1 KiB followed by %q: actual %t, expected %t", suffix, actual, expected)
		}
	}
}
