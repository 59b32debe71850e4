package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Bundle is the state of one bundle name in a drop directory. Its JSON form is the stored format, so the tags keep
// their format 1 spelling.
type Bundle struct {
	Drop string `json:"drop"`
	Name string `json:"name"`

	// Run is the number of the run for the last request, or 0. It belongs to another name if the descriptor's id
	// matched that run.
	Run      int64    `json:"run,omitempty"`
	Snapshot Snapshot `json:"seen,omitzero"`

	Cancel  safedir.FileStat `json:"cancel,omitzero"`   // the last cancel file that was processed
	Pending *PendingRequest  `json:"notice,omitempty"`  // if set, the receipt shows this and not the run
	Fetched string           `json:"fetched,omitempty"` // the fetched output that jobdrop wrote beside the bundle

	// ListsActiveRuns says that the final receipt has active_runs, and so must be rewritten as those runs end.
	ListsActiveRuns bool `json:"lists_active_runs,omitempty"`

	// PublishedAt is when the final receipt and flag were written, or zero if they are still to be written.
	PublishedAt time.Time `json:"settled,omitzero"`
	// FlagDeleted is set if the sender has deleted the run's flag, which must not be recreated.
	FlagDeleted bool `json:"flag_taken,omitempty"`

	// DirInode is the inode of the drop directory in which the bundle was last found. It distinguishes a deleted
	// bundle from one whose file system is not mounted.
	DirInode uint64 `json:"home,omitempty"`
	// PublishedElsewhere says that the final receipt was written in another directory.
	PublishedElsewhere bool `json:"astray,omitempty"`
}

// Snapshot is the state of a bundle's files when its last request was processed.
type Snapshot struct {
	Source     string                 `json:"source,omitempty"` // the descriptor or archive that ran
	EntryFiles map[string]FileVersion `json:"heads,omitempty"`  // every descriptor and archive of this name
	Marker     safedir.FileStat       `json:"marker,omitzero"`
	Scopes     []Scope                `json:"scopes,omitempty"`
	Files      map[string]FileVersion `json:"files,omitempty"`  // the files that Scopes matched
	Digest     string                 `json:"digest,omitempty"` // Contents.ComputeDigest of the run
}

// FileVersion is a file's status and, if it was read, its digest.
type FileVersion struct {
	safedir.FileStat
	SHA256 string `json:"sha256,omitempty"`
}

// Scope is a file, a tree or a pattern in the drop directory that belongs to a bundle.
type Scope struct {
	Path    string `json:"path"`
	Pattern bool   `json:"pattern,omitempty"`
	Sibling bool   `json:"found,omitempty"` // a jar that the descriptor does not name, but that contains one of the job's classes
}

// PendingRequest is a request that has no run: it is waiting or was rejected.
type PendingRequest struct {
	Receipt      bundle.Receipt `json:"receipt"`
	ControlFiles []string       `json:"controls,omitempty"` // the descriptor and marker names, in their case on disk
	Scopes       []Scope        `json:"scopes,omitempty"`
	// Fingerprint is the hash of the files' statuses. A rejection is not re-evaluated until it changes.
	Fingerprint uint64           `json:"fingerprint,omitempty"`
	EntryFile   safedir.FileStat `json:"head,omitzero"`   // its status when the request was last rejected
	Marker      safedir.FileStat `json:"marker,omitzero"` // likewise
	Previous    PreviousState    `json:"interrupted,omitzero"`
}

// PreviousState is what the receipt showed when a request began.
type PreviousState struct {
	RunUnfinished bool `json:"unfinished,omitempty"` // a run that had not ended
	FlagPending   bool `json:"flag_owed,omitempty"`  // a run whose flag the sender had not deleted
	Rejected      bool `json:"refusal,omitempty"`    // the rejection of an earlier request, with no run
}

// GetBundle returns the record of name in drop, or an empty record if there is none.
func (j *Journal) GetBundle(ctx context.Context, drop, name string) (*Bundle, error) {
	record, err := getFirst(queryRows(ctx, j, scanJSON[Bundle], "SELECT data FROM bundles WHERE dir = ? AND name = ?", drop, name))
	if record == nil {
		record = &Bundle{}
	}
	record.Drop, record.Name = drop, name // JSON keeps only valid UTF-8
	return record, err
}

// SaveBundle records a bundle.
func (j *Journal) SaveBundle(ctx context.Context, record *Bundle) error {
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error { return j.writeBundleRow(ctx, tx, record) })
}

func (j *Journal) writeBundleRow(ctx context.Context, tx *sql.Tx, record *Bundle) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	var pendingState bundle.State
	if record.Pending != nil {
		pendingState = record.Pending.Receipt.State
	}
	var publishedMillis int64
	if !record.PublishedAt.IsZero() {
		publishedMillis = record.PublishedAt.UnixMilli()
	}
	_, err = j.exec(ctx, tx, "REPLACE INTO bundles VALUES (?, ?, ?, ?, ?, ?)", record.Drop, record.Name, record.Run, string(pendingState), publishedMillis, data)
	if err != nil {
		return err
	}
	return j.writeUsesRows(ctx, tx, record)
}

// DeleteBundle removes the record of a name.
func (j *Journal) DeleteBundle(ctx context.Context, drop, name string) error {
	return j.runTransaction(ctx, safedir.Durable, func(tx *sql.Tx) error {
		if _, err := j.exec(ctx, tx, "DELETE FROM bundles WHERE dir = ? AND name = ?", drop, name); err != nil {
			return err
		}
		return j.writeUsesRows(ctx, tx, &Bundle{Drop: drop, Name: name})
	})
}

// DeleteBundles removes the records of all of a drop's names.
func (j *Journal) DeleteBundles(ctx context.Context, drop string) error {
	return j.runTransaction(ctx, safedir.Durable, func(tx *sql.Tx) error {
		if _, err := j.exec(ctx, tx, "DELETE FROM bundles WHERE dir = ?", drop); err != nil {
			return err
		}
		_, err := j.exec(ctx, tx, "DELETE FROM uses WHERE dir = ?", drop)
		return err
	})
}

// ListPendingBundles returns the bundles that have a PendingRequest, most recently changed first. The column notice
// holds the state of that request's receipt.
func (j *Journal) ListPendingBundles(ctx context.Context, filter Filter) ([]*Bundle, error) {
	where, args := filter.buildWhereClause("notice")
	return queryRows(ctx, j, scanJSON[Bundle], "SELECT data FROM bundles INDEXED BY noticed_bundles WHERE notice != '' AND "+where, args...)
}

// ListNamesByRun returns the bundle names whose receipt shows run.
func (j *Journal) ListNamesByRun(ctx context.Context, run int64) ([]string, error) {
	return queryRows(ctx, j, scanValue[string], "SELECT name FROM bundles WHERE run = ?", run)
}

// ListUnpublishedNames returns the bundle names whose final receipt has not been written. The column settled holds
// PublishedAt in Unix milliseconds, or 0.
func (j *Journal) ListUnpublishedNames(ctx context.Context, drop string) ([]string, error) {
	return queryRows(ctx, j, scanValue[string], "SELECT name FROM bundles WHERE dir = ? AND settled = 0", drop)
}

// ListNamesPublishedBetween returns the bundle names whose PublishedAt is between from and to, inclusive.
func (j *Journal) ListNamesPublishedBetween(ctx context.Context, drop string, from, to time.Time) ([]string, error) {
	return queryRows(ctx, j, scanValue[string], "SELECT name FROM bundles WHERE dir = ? AND settled BETWEEN ? AND ?",
		drop, max(1, from.UnixMilli()), to.UnixMilli())
}

// GetCutoffCtime returns the ctime before which files in drop predate this journal and must not run, and whether the
// journal has a record of drop. The column horizon holds that ctime.
func (j *Journal) GetCutoffCtime(ctx context.Context, drop string) (cutoffCtime int64, known bool, err error) {
	found, err := queryRows(ctx, j, scanValue[int64], "SELECT horizon FROM drops WHERE dir = ?", drop)
	if len(found) == 0 {
		return 0, false, err
	}
	return found[0], true, err
}

// SetCutoffCtime records the cutoff ctime of drop, in Unix nanoseconds.
func (j *Journal) SetCutoffCtime(ctx context.Context, drop string, cutoffCtime int64) error {
	return j.runTransaction(ctx, safedir.Durable, func(tx *sql.Tx) error {
		_, err := j.exec(ctx, tx, "REPLACE INTO drops VALUES (?, ?)", drop, cutoffCtime)
		return err
	})
}
