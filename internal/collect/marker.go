package collect

import (
	"bytes"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// GetMarkerReason returns why the bundle may not run without a marker, or "" if it may. remote is true if the drop
// directory's file system is not known to be local.
func (u *Upload) GetMarkerReason(remote bool) string {
	switch data := u.ListDataFiles(); {
	case u.IsArchive():
		return ""
	case len(data) > 0:
		return data[0].Path + " has no checksum that proves it complete"
	case u.RequireReady:
		return "the drop sets require_ready"
	case remote:
		return "open files cannot be detected on the drop's file system"
	case u.mayBeTruncated:
		return u.EntryFile.Path + " is over 1 KiB and has no final line end"
	}
	return ""
}

// mayBeTruncated reports whether a descriptor's text may be the start of a longer one. An aborted
// transfer ends at a block boundary, which is rarely a line end. XML has a closing tag instead.
func mayBeTruncated(name string, text []byte) bool {
	const minTransferBlockBytes = 1 << 10
	if len(text) <= minTransferBlockBytes || HasSuffix(name, ".xml") {
		return false
	}
	text = bytes.TrimSuffix(text, []byte{0}) // the second byte of a line end in UTF-16LE
	return !bytes.ContainsAny(text[len(text)-1:], "\r\n")
}

// MayBeIncomplete reports whether the rest of the upload could resolve cause. The files of a complete archive are
// final.
func (u *Upload) MayBeIncomplete(cause *fault.Error) bool {
	if u.IsArchive() {
		return cause.Code == fault.BadArchive && u.collector == nil
	}
	return cause.Code == fault.BadArchive || cause.Code == fault.BadJar || cause.Code == fault.MissingFile
}

// GetArchiveFile returns the archive's name and digest, or nil if the bundle is not an archive.
func (u *Upload) GetArchiveFile() *bundle.File {
	if !u.IsArchive() {
		return nil
	}
	return &bundle.File{Name: u.EntryFile.Path, SHA256: u.EntryDigest}
}
