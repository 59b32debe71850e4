package send

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/google/renameio/v2"

	"github.com/jobdrop/jobdrop/internal/bundle"
)

// Upload is an archive that was written to a drop directory.
type Upload struct {
	Name    string `json:"name"`
	Archive string `json:"archive"`
	SHA256  string `json:"sha256"`
	Receipt string `json:"receipt"`

	archiveInfo     fs.FileInfo
	previousReceipt *bundle.Receipt // the name's receipt when the archive appeared
}

// WriteArchive writes NAME.job.zip under a hidden name, and renames it when it is complete. It calls onProgress with
// the size of each block that it has read.
func (b *LocalBundle) WriteArchive(ctx context.Context, drop string, onProgress func(bytes int)) (*Upload, error) {
	stem := filepath.Join(drop, b.Name)
	u := &Upload{Name: b.Name, Archive: stem + bundle.ZipSuffix, Receipt: stem + bundle.ReceiptSuffix}
	if err := checkNameIsFree(drop, b.Name); err != nil {
		return nil, err
	}
	pending, err := renameio.NewPendingFile(u.Archive, renameio.WithTempDir(drop), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, fmt.Errorf("write to the drop: %w", err)
	}
	defer pending.Cleanup() //nolint:errcheck // nothing is left after the rename

	digest := sha256.New()
	if err := b.writeZip(ctx, io.MultiWriter(pending, digest), onProgress); err != nil {
		return nil, err
	}
	u.SHA256 = hex.EncodeToString(digest.Sum(nil))
	if err := pending.Sync(); err != nil {
		return nil, err
	}
	if u.archiveInfo, err = pending.Stat(); err != nil {
		return nil, err
	}
	return u, u.commitArchive(drop, pending.File)
}

// writeZip does not compress: jars are already compressed, and the daemon reads the archive immediately.
func (b *LocalBundle) writeZip(ctx context.Context, out io.Writer, onProgress func(int)) error {
	buffered := bufio.NewWriterSize(out, 1<<18)
	archive := zip.NewWriter(buffered)
	// The random comment gives each upload a unique digest, which identifies its receipt.
	if err := archive.SetComment("jobdrop submit " + rand.Text()); err != nil {
		return err
	}
	err := b.forEachFile(ctx, func(name string, content io.Reader) error {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Now()})
		if err == nil {
			_, err = io.Copy(entry, progressReader{ctx, content, onProgress})
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

type progressReader struct {
	ctx        context.Context
	source     io.Reader
	onProgress func(int)
}

func (w progressReader) Read(b []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.source.Read(b)
	w.onProgress(n)
	return n, err
}

const maxReceiptBytes = 64 << 20

// ReadReceipt returns nil if there is no receipt to be read at path.
func ReadReceipt(path string) *bundle.Receipt {
	file, err := os.OpenFile(path, readOnlyFlags, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	var receipt bundle.Receipt
	if info, err := file.Stat(); err != nil || json.NewDecoder(io.LimitReader(file, min(info.Size(), maxReceiptBytes))).Decode(&receipt) != nil {
		return nil
	}
	return &receipt
}

func (u *Upload) readReceipt() *bundle.Receipt { return ReadReceipt(u.Receipt) }

// ErrReplaced means that the name's receipt will never describe this upload.
var ErrReplaced = errors.New("its archive was replaced or removed, and the receipt does not tell of it")

// ReadOwnReceipt returns the name's receipt if it describes this upload, and otherwise nil.
func (u *Upload) ReadOwnReceipt() (*bundle.Receipt, error) {
	// The archive is checked first: a receipt that was read earlier could predate the archive's acceptance.
	file, err := os.Stat(u.Archive)
	isUnchanged := err == nil && os.SameFile(file, u.archiveInfo) && file.ModTime().Equal(u.archiveInfo.ModTime())
	receipt := u.readReceipt()
	digest := getRequestDigest(receipt)
	switch {
	case digest == u.SHA256:
		return receipt, nil
	case !isUnchanged && (err == nil || errors.Is(err, fs.ErrNotExist)):
		return nil, ErrReplaced
	// An archive that is waiting, or was rejected or cancelled unread, has neither a run nor a digest.
	case receipt != nil && receipt.Run == 0 && digest == "" && !reflect.DeepEqual(receipt, u.previousReceipt):
		return receipt, nil
	}
	return nil, nil
}

// getRequestDigest returns the SHA-256 of the archive that receipt answers, or "".
func getRequestDigest(receipt *bundle.Receipt) string {
	if receipt == nil {
		return ""
	}
	// An older daemon writes only archive.
	return cmp.Or(receipt.Request, receipt.Archive, &bundle.File{}).SHA256
}
