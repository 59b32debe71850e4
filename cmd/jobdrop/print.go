package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

func (c *cli) printJSON(value any) error {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printResult prints value as JSON with --json, and otherwise calls printText.
func (c *cli) printResult(value any, printText func(*tableWriter)) error {
	if c.json {
		return c.printJSON(value)
	}
	table := newTableWriter(c.stdout)
	printText(table)
	return table.Flush()
}

// escapeControls escapes control and bidirectional characters, so that text cannot send commands to a terminal.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// tableWriter aligns cells in columns. Its methods apply escapeControls to all text.
type tableWriter struct{ *tabwriter.Writer }

func newTableWriter(out io.Writer) *tableWriter {
	return &tableWriter{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
}

func (table *tableWriter) printRow(cells ...string) {
	for i, cell := range cells {
		cells[i] = escapeControls(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

// printField prints a row for each non-empty value, with label in the first row.
func (table *tableWriter) printField(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			table.printRow(label, value)
			label = ""
		}
	}
}

func (table *tableWriter) printHeading(title string) {
	fmt.Fprintf(table, "\n%s\n", escapeControls(title))
}

// printBlock prints multi-line text, such as a log, under the heading title.
func (table *tableWriter) printBlock(title, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	table.printHeading(title)
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "    ")) {
		table.printRow("  " + strings.TrimRight(line, "\r\n"))
	}
}
