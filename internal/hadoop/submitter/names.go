package submitter

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// A NodeManager writes `ln -sf "SOURCE" "LINK"` and `export NAME="VALUE"` into a
// bash script with no escaping. SOURCE ends in the base name of the file in HDFS.
var (
	specialInDoubleQuotes = regexp.MustCompile("[`\"\\\\]|\\$[^. ]")
	doubleQuoteEscaper    = strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`", `"`, `\"`)
)

// nodeManagerFiles are in a container's directory before its links are made.
var nodeManagerFiles = []string{"container_tokens", "launch_container.sh", "default_container_executor.sh", "default_container_executor_session.sh"}

// EscapeForLaunchScript escapes text for use between double quotes in a NodeManager's launch script.
func EscapeForLaunchScript(text string) string {
	if !specialInDoubleQuotes.MatchString(text) {
		return text
	}
	return doubleQuoteEscaper.Replace(text)
}

// CacheFiles is the argument of CheckCacheFiles. A file's Path is empty if jobdrop is to upload the file, under a name
// of its own choice.
type CacheFiles struct {
	Jar, Libraries  []hadoop.CacheFile // their links are ignored
	Files, Archives []hadoop.CacheFile

	// IsStreaming means that the tasks find files only in their working directory. Java code can also list them, and
	// that list has the links in escaped form.
	IsStreaming bool
}

// CheckCacheFiles refuses, by name, a file that would not reach the tasks under its link.
func CheckCacheFiles(generation hadoop.Generation, files CacheFiles) *fault.Error {
	linked := slices.Concat(files.Files, files.Archives)
	for _, file := range linked {
		if reason := findLinkProblem(generation, file.Link, files.IsStreaming); reason != "" {
			return fault.New(fault.Unsupported, "the file name %s cannot be used in a task's working directory: %s", quoteName(file.Link), reason).
				WithHint("rename the file, or give it another name for the tasks, as in FILE#name")
		}
	}
	if generation == hadoop.Hadoop1 {
		return checkTaskTrackerPaths(files)
	}
	return checkNodeManagerPaths(files)
}

// quoteName keeps the spelling of a printable name, backslashes and quotes included.
func quoteName(name string) string {
	if hasInvalidCharacter(name) {
		return strconv.Quote(name)
	}
	return `"` + name + `"`
}

func hasInvalidCharacter(name string) bool {
	return !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)
}

func findLinkProblem(generation hadoop.Generation, link string, isStreaming bool) (reason string) {
	switch {
	case hasInvalidCharacter(link):
		return "it has a control character or is not UTF-8"
	case generation == hadoop.Hadoop1 && strings.ContainsFunc(link, unicode.IsSpace):
		return "Hadoop 1 makes no link whose name has a space"
	case generation == hadoop.Hadoop1:
		return ""
	case link == "*":
		return "YARN reads it as a wildcard"
	case strings.Contains(link, ":"):
		return "YARN reads the text before a colon as a URI scheme"
	case slices.Contains(nodeManagerFiles, link):
		return "the NodeManager has a file of that name there"
	case generation == hadoop.Hadoop2 && strings.HasPrefix(link, "-"):
		return "Hadoop 2 passes a name that starts with - to ln as an option"
	case specialInDoubleQuotes.MatchString(link) && !isStreaming && path.Ext(link) != ".class":
		return "YARN's launch script needs $, `, \" and \\ escaped, and getCacheFiles would give the job's Java code the escaped name"
	}
	return ""
}

func newPathFault(file hadoop.CacheFile, reason string) *fault.Error {
	return fault.New(fault.Unsupported, "the HDFS file %s cannot be sent to the tasks: %s", quoteName(file.Path), reason).
		WithHint("rename it in HDFS, or put it in the bundle")
}

// checkTaskTrackerPaths checks full paths, because a TaskTracker's local copy keeps its HDFS path.
func checkTaskTrackerPaths(files CacheFiles) *fault.Error {
	for _, rule := range []struct {
		files     []hadoop.CacheFile
		forbidden string
	}{
		{files.Libraries, ",'"},                    // a comma-separated list, and the single-quoted classpath in taskjvm.sh
		{files.Files, ", \t\n\r\f"},                // the list, and an ln command that is split at white space
		{files.Archives, ", \t\n\r\f;&|$`<>'\"\\"}, // also unquoted chmod and tar commands
	} {
		for _, file := range rule.files {
			if index := strings.IndexAny(file.Path, rule.forbidden); index >= 0 {
				return newPathFault(file, fmt.Sprintf("Hadoop 1 misreads a path that has %q", file.Path[index]))
			}
		}
	}
	return nil
}

func checkNodeManagerPaths(files CacheFiles) *fault.Error {
	for _, file := range slices.Concat(files.Jar, files.Libraries, files.Files, files.Archives) {
		if name := path.Base(file.Path); name == "*" || hasInvalidCharacter(name) || specialInDoubleQuotes.MatchString(name) {
			return newPathFault(file, "YARN's launch script would interpret its name")
		}
	}
	for _, file := range files.Archives {
		if strings.Contains(path.Base(file.Path), "'") {
			return newPathFault(file, "a NodeManager's tar command can misread a name that has '")
		}
	}
	// A NodeManager makes one link for each local copy. An archive's copy is separate from a file's.
	for _, sameKind := range [][]hadoop.CacheFile{slices.Concat(files.Libraries, files.Files), files.Archives} {
		isListed := map[string]bool{}
		for _, file := range sameKind {
			if file.Path != "" && isListed[file.Path] {
				return newPathFault(file, "it is listed twice, and YARN would make only one of its links").WithHint("list it once")
			}
			isListed[file.Path] = true
		}
	}
	return nil
}
