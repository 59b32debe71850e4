package intake

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/pipeline/dropdir"
)

// adoptBundle records an unknown bundle that is older than cutoffCtime as answered: another journal may have run it.
func (r *reconciler) adoptBundle(ctx context.Context, cutoffCtime int64) {
	snapshot := &r.Record.Snapshot
	if len(r.EntryFiles) == 0 || r.Record.Run != 0 || r.Record.Pending != nil || len(snapshot.EntryFiles) > 0 {
		return
	}
	upload := r.newUpload(Changes{})
	if collect.SelectNewer(upload.EntryFile, r.marker).Ctime >= cutoffCtime {
		return
	}
	// Its members are recorded, so that a change to them is detected and other bundles' expiry leaves them.
	_ = upload.Open(ctx) // a bundle that cannot be read has none
	snapshot.Source, snapshot.Scopes, snapshot.Files = upload.EntryFile.Path, upload.Scopes, upload.ListFileVersions()
	r.consumeControlFiles()
	r.Record.Cancel = r.cancel.FileStat
	if r.HasFlag() || r.hasFinalReceipt() {
		r.Record.PublishedAt = time.Now()
	} else {
		r.endRequest(r.observeFiles(nil), bundle.Unknown, dropdir.NewJournalLostError())
	}
}

// hasFinalReceipt may only keep a receipt from being replaced, since a sender can write anything there.
func (r *reconciler) hasFinalReceipt() bool {
	file, err := r.Root.OpenFile(r.GetReceiptPath())
	if err != nil {
		return false
	}
	defer file.Close()
	var receipt struct{ State bundle.State }
	return json.NewDecoder(io.LimitReader(file, 16<<20)).Decode(&receipt) == nil && receipt.State.IsFinal()
}
