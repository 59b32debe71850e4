package watcher

import (
	"path"
	"regexp"
	"strings"
)

// tempFormat is how an uploader names a file until its transfer is complete.
type tempFormat struct {
	prefix, suffix string
	// target extracts the final name from the text between prefix and suffix. If nil, that text is the final name.
	target *regexp.Regexp
	// ambiguous is set if ordinary dot-files, such as .env.sample, have the same format.
	ambiguous bool
}

// withExtension keeps a common suffix from matching ordinary names such as spare.part.
var withExtension = regexp.MustCompile(`^(.+\..+)$`)

// tempFormats is the only list of temporary names. The first match counts.
var tempFormats = []tempFormat{
	{prefix: ".in.", target: regexp.MustCompile(`^(.+?)\.?$`)}, // ProFTPD, lftp
	{prefix: ".syncthing.", suffix: ".tmp"},
	{suffix: ".filepart"},   // WinSCP
	{suffix: ".writing"},    // Spring Integration
	{suffix: "._COPYING_"},  // hadoop fs
	{suffix: ".crdownload"}, // Chrome, Edge
	{suffix: ".opdownload"}, // Opera
	{suffix: ".partial", target: regexp.MustCompile(`^(.+)\.[0-9a-z]{8}$`)}, // rclone
	{suffix: ".partial", target: withExtension},
	{suffix: ".part", target: withExtension},                                             // Firefox, KDE
	{suffix: ".download", target: withExtension},                                         // Safari
	{suffix: ".inprogress", target: withExtension},                                       // Camel
	{suffix: ".tmp", target: withExtension},                                              // Flume, many scripts
	{prefix: ".", target: regexp.MustCompile(`^(.+)\.[[:alnum:]]{6}$`), ambiguous: true}, // rsync
	{prefix: ".", ambiguous: true},                                                       // NiFi
}

// anonymousName matches generated names that do not contain the final name: Pure-FTPd's,
// mktemp's, and any other with no extension or with only .tmp.
var anonymousName = regexp.MustCompile(`^\.?(?:pureftpd-upload\..*|tmp\..*|[^.]*(?i:\.te?mp)?)$`)

// editorSwapName matches the files that vi keeps open for as long as a file is being edited.
var editorSwapName = regexp.MustCompile(`^\..*\.sw[a-p]$`)

// parseTempName returns the final name for a base name, or "" if name has no temporary format.
func parseTempName(name string) (finalName string, ambiguous bool) {
	for _, format := range tempFormats {
		rest, hasPrefix := strings.CutPrefix(name, format.prefix)
		rest, hasSuffix := strings.CutSuffix(rest, format.suffix)
		if !hasPrefix || !hasSuffix || rest == "" {
			continue
		}
		if format.target == nil {
			return rest, format.ambiguous
		}
		if match := format.target.FindStringSubmatch(rest); match != nil {
			return match[1], format.ambiguous
		}
	}
	return "", false
}

// IsHidden reports whether a path is no part of any bundle: a dot-name, an
// uploader's temporary name, or anything below either.
func IsHidden(file string) bool {
	for name := range strings.SplitSeq(file, "/") {
		if finalName, _ := parseTempName(name); finalName != "" || strings.HasPrefix(name, ".") {
			return true
		}
	}
	return false
}

// GetFinalName returns the path that file is to have once its upload ends.
func GetFinalName(file string) string {
	dir, name := path.Split(file)
	if finalName, _ := parseTempName(name); finalName != "" {
		return dir + finalName
	}
	return file
}

// IsPartial reports whether a name can only be that of an unfinished upload.
func IsPartial(file string) bool {
	finalName, ambiguous := parseTempName(path.Base(file))
	return finalName != "" && !ambiguous
}

// IsAnonymous reports whether file, if it is open for writing, may be about to replace any file in its directory.
func IsAnonymous(file string) bool { return anonymousName.MatchString(path.Base(file)) }

// IsNamedAfter reports whether file is in the directory of target and has a name derived from target's,
// in a format that tempFormats may lack.
func IsNamedAfter(file, target string) bool {
	dir, name := path.Split(file)
	targetDir, targetName := path.Split(target)
	if dir != targetDir || name == targetName {
		return false
	}
	before, _, found := strings.CutLast(name, targetName)
	// data.jar is not derived from a.jar.
	return found && !endsInAlphanumeric.MatchString(before) && !editorSwapName.MatchString(name)
}

var endsInAlphanumeric = regexp.MustCompile(`[\pL\pN]$`)
