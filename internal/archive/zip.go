package archive

import (
	"io"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// unzip validates all of the central directory before it unpacks the first file.
func (u *unpacker) unzip(r *io.SectionReader) error {
	file, err := zipfile.Open(r, r.Size())
	if err != nil {
		return u.convertError(err)
	}
	var fileEntries []zipfile.Entry
	for entry, err := range file.Entries() {
		if err != nil {
			return u.convertError(err)
		}
		if entry.Name, err = u.checkEntry(entry.Name, entry.Type, entry.Size); err != nil {
			return err
		}
		if entry.IsEncrypted() {
			return fault.New(fault.Forbidden, "%s is encrypted", u.name).WithHint("pack it without a password")
		}
		if entry.Name != "" {
			fileEntries = append(fileEntries, entry)
		}
	}
	reader := file.NewReader()
	defer reader.Release()
	for _, entry := range fileEntries {
		if err := reader.Start(entry); err != nil {
			return u.convertError(err)
		}
		if err := u.visitEntry(File{entry.Name, entry.Size, entry.CRC}, reader, u.convertError); err != nil {
			return err
		}
	}
	return nil
}
