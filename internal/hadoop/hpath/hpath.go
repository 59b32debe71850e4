// Package hpath implements Hadoop's path rules: glob patterns, the order of matches, and path lists in properties.
package hpath

import (
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

var (
	patternQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)
	listQuoter    = strings.NewReplacer(`\`, `\\`, `,`, `\,`)
)

// QuotePattern returns a pattern that matches only path.
func QuotePattern(path string) string { return patternQuoter.Replace(path) }

// JoinList formats patterns as the value of the input directory property.
func JoinList(patterns []string) string {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = listQuoter.Replace(pattern)
	}
	return strings.Join(quoted, ",")
}

// sortAsURIs sorts files in the order in which Java sorts their paths.
func sortAsURIs(files []hadoop.FileInfo) {
	keys := make(map[string]string, len(files))
	for _, file := range files {
		keys[file.Path] = computeURISortKey(file.Path)
	}
	slices.SortStableFunc(files, func(a, b hadoop.FileInfo) int { return strings.Compare(keys[a.Path], keys[b.Path]) })
}

// computeURISortKey returns path as java.net.URI compares it: percent-encoded, in UTF-16.
func computeURISortKey(path string) string {
	var units []uint16
	for _, r := range path {
		if !strings.ContainsRune("\"#%<>?[\\]^`{|}", r) && !unicode.IsControl(r) && !unicode.Is(unicode.Z, r) {
			units = utf16.AppendRune(units, r)
			continue
		}
		for _, b := range []byte(string(r)) {
			units = append(units, utf16.Encode([]rune(fmt.Sprintf("%%%02X", b)))...)
		}
	}
	key, _ := binary.Append(nil, binary.BigEndian, units) // fails only for variable-size types
	return string(key)
}

// GetHomeDir returns the HDFS home directory of user, against which relative paths are resolved.
func GetHomeDir(settings *conf.Conf, user string) string {
	return path.Join("/", settings.GetOr("dfs.user.home.dir.prefix", "/user"), user)
}
