package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
)

// Contents lists the files of one version of a bundle. Its JSON form is the stored format.
type Contents struct {
	Descriptor  Item   `json:"descriptor"`
	Jar         *Item  `json:"jar,omitempty"`
	Tmpjars     []Item `json:"tmpjars,omitempty"`
	Tmpfiles    []Item `json:"tmpfiles,omitempty"`
	Tmparchives []Item `json:"tmparchives,omitempty"`
	Data        []Item `json:"data,omitempty"`
	// Inputs gives the files and directories that each ./ input of the descriptor matched.
	Inputs map[string][]string `json:"inputs,omitempty"`
}

// Item is a private copy or, if it has no digest, a path or pattern in HDFS.
type Item struct {
	Name   string `json:"name"`
	Link   string `json:"link,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// ListItems lists every item.
func (c *Contents) ListItems() []Item {
	all := []Item{c.Descriptor}
	if c.Jar != nil {
		all = append(all, *c.Jar)
	}
	for _, items := range [][]Item{c.Tmpjars, c.Tmpfiles, c.Tmparchives, c.Data} {
		all = append(all, items...)
	}
	return all
}

// ComputeDigest identifies the version. The journal stores it, so its input must keep its bytes in
// every release. That input is the JSON of Go 1.26's encoding/json, written here without an encoder.
func (c *Contents) ComputeDigest() string {
	text := `{"descriptor":` + encodeItem(c.Descriptor)
	if c.Jar != nil {
		text += `,"jar":` + encodeItem(*c.Jar)
	}
	for index, items := range [][]Item{c.Tmpjars, c.Tmpfiles, c.Tmparchives, c.Data} {
		if len(items) > 0 {
			text += `,"` + []string{"tmpjars", "tmpfiles", "tmparchives", "data"}[index] + `":[` + joinEncoded(items, encodeItem) + "]"
		}
	}
	if len(c.Inputs) > 0 {
		text += `,"inputs":{` + joinEncoded(slices.Sorted(maps.Keys(c.Inputs)), func(pattern string) string {
			if c.Inputs[pattern] == nil {
				return encodeString(pattern) + ":null"
			}
			return encodeString(pattern) + ":[" + joinEncoded(c.Inputs[pattern], encodeString) + "]"
		}) + "}"
	}
	sum := sha256.Sum256([]byte(text + "}"))
	return hex.EncodeToString(sum[:])
}

func joinEncoded[T any](values []T, encode func(T) string) string {
	encoded := make([]string, len(values))
	for index, value := range values {
		encoded[index] = encode(value)
	}
	return strings.Join(encoded, ",")
}

func encodeItem(item Item) string {
	text := `{"name":` + encodeString(item.Name)
	if item.Link != "" {
		text += `,"link":` + encodeString(item.Link)
	}
	if item.SHA256 != "" {
		text += `,"sha256":` + encodeString(item.SHA256)
	}
	return text + "}"
}

var digestEscaper = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for _, char := range "<>&\u2028\u2029" {
		pairs = append(pairs, string(char), fmt.Sprintf(`\u%04x`, char))
	}
	for char := range rune(' ') { // the short escapes above take precedence
		pairs = append(pairs, string(char), fmt.Sprintf(`\u%04x`, char))
	}
	return strings.NewReplacer(pairs...)
}()

func encodeString(text string) string { return `"` + digestEscaper.Replace(text) + `"` }

// ListFiles returns items as a receipt shows them.
func ListFiles(items ...Item) []bundle.File {
	files := make([]bundle.File, len(items))
	for index, item := range items {
		files[index] = bundle.File{Name: item.Name, SHA256: item.SHA256}
	}
	return files
}
