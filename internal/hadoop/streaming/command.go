package streaming

import (
	"bytes"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// splitWords splits command as a streaming task does: at spaces and at quotes, with spaces preserved inside
// quotes. There are no escapes, and no shell is involved.
func splitWords(command string) []string {
	var words []string
	for command != "" {
		end := ` '"`
		if command[0] == '\'' || command[0] == '"' {
			end, command = command[:1], command[1:]
		}
		i := strings.IndexAny(command, end)
		if i < 0 {
			i = len(command)
		}
		if i > 0 {
			words = append(words, command[:i])
		}
		// An opening quote is left for the next iteration.
		if command = command[i:]; command != "" && (command[0] == ' ' || len(end) == 1) {
			command = command[1:]
		}
	}
	return words
}

var (
	scriptNamePattern  = regexp.MustCompile(`(?i)\.(py|pyc|pyz|sh|bash|pl|rb|r|php|js|lua|awk|sed|tcl|groovy|jar)$`)
	plainPathPattern   = regexp.MustCompile(`^[\pL\pN_.][\pL\pN\pM_.+@/ -]*$`)
	shellPattern       = regexp.MustCompile(`^(ba|da|k|z)?sh$`)
	interpreterPattern = regexp.MustCompile(`^((ba|da|k|z)?sh|python|pypy|perl|ruby|php|node|nodejs|lua|tclsh|groovy|Rscript)[\d.]*$`)
	// inlineFlagPattern matches the options after which an interpreter takes no script file.
	inlineFlagPattern = regexp.MustCompile(`^-([a-z]*[ceEmr]|-eval)$`)
	// fileOption maps a tool to the option that names its program file.
	fileOption = map[string]string{"awk": "-f", "gawk": "-f", "mawk": "-f", "sed": "-f", "grep": "-f", "java": "-jar"}
)

// ListCommandFiles returns the clean relative paths in command. The required paths must exist in the task's working
// directory, as files or inside an archive. The optional paths are files only if the bundle contains them.
func ListCommandFiles(command string) (required, optional []string) {
	if hadoopClassPattern.MatchString(strings.TrimSpace(command)) {
		return nil, nil
	}
	words := splitWords(strings.TrimSpace(command))
	required = filterLocalPaths(findPrograms(words))
	optional = filterLocalPaths(slices.Concat(words, strings.Fields(strings.Join(words, " "))))
	return required, slices.DeleteFunc(optional, func(name string) bool { return slices.Contains(required, name) })
}

func filterLocalPaths(words []string) (paths []string) {
	seen := map[string]bool{".": true}
	for _, word := range words {
		if name := path.Clean(word); plainPathPattern.MatchString(word) && filepath.IsLocal(name) && !seen[name] {
			paths, seen[name] = append(paths, name), true
		}
	}
	return paths
}

// findPrograms returns the words that are executed, directly or by an interpreter.
func findPrograms(words []string) (found []string) {
	for len(words) > 0 && (path.Base(words[0]) == "env" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	if len(words) == 0 {
		return nil
	}
	tool, args := path.Base(words[0]), words[1:]
	if strings.Contains(words[0], "/") || scriptNamePattern.MatchString(tool) {
		found = append(found, words[0])
	}
	if option, ok := fileOption[tool]; ok {
		if i := slices.Index(args, option); i >= 0 && i+1 < len(args) {
			found = append(found, args[i+1])
		}
	}
	if !interpreterPattern.MatchString(tool) {
		return found
	}
	for i, arg := range args {
		switch {
		case shellPattern.MatchString(tool) && strings.HasPrefix(arg, "-"):
			if strings.HasSuffix(arg, "c") && i+1 < len(args) {
				return append(found, findPrograms(splitWords(args[i+1]))...)
			}
		case inlineFlagPattern.MatchString(arg):
			return found
		case strings.HasPrefix(arg, "-"):
		case i == 0 || scriptNamePattern.MatchString(arg): // after an option, a word may be its value
			return append(found, arg)
		}
	}
	return found
}

// NormalizeScript removes a leading byte order mark and CRLF line endings, which Windows editors add, from a script that
// starts with #!. It reports whether it changed anything.
func NormalizeScript(script []byte) ([]byte, bool) {
	normalized := bytes.TrimPrefix(script, []byte("\uFEFF"))
	if !bytes.HasPrefix(normalized, []byte("#!")) {
		return script, false
	}
	// A script with a binary payload has no CR in its first line, and its bytes must be preserved.
	if first, _, _ := bytes.Cut(normalized, []byte("\n")); bytes.HasSuffix(first, []byte("\r")) {
		normalized = bytes.ReplaceAll(normalized, []byte("\r\n"), []byte("\n"))
	}
	return normalized, len(normalized) != len(script)
}
