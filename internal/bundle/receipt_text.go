package bundle

import (
	"slices"
	"strings"
)

// TruncateMessage limits text to the size of a receipt's error message.
func TruncateMessage(text string) string { return truncateText(text, 2<<10) }

// TruncateDiagnostics limits text to the size of a receipt's failure diagnostics.
func TruncateDiagnostics(text string) string { return truncateText(text, 16<<10) }

func truncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}

// JoinNotices joins those of notices that are not empty.
func JoinNotices(notices ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(notices), func(notice string) bool { return notice == "" }), "; ")
}
