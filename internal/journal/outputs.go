package journal

import (
	"context"
	"database/sql"
	"slices"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// OutputRecord says that a run wrote an output directory. Its listing is stored as OutputEntry rows.
type OutputRecord struct {
	Run      int64
	Drop     string
	Path     string // qualified
	Complete bool   // false for what a run that did not succeed left behind
	HasData  bool   // the listing has a file that a job would read as input
}

// OutputEntry is a file or directory that a run wrote.
type OutputEntry struct {
	Name           string // relative to the output; "" for the output itself
	IsDir          bool
	Size           int64
	ModifiedMillis int64 // by the NameNode's clock
}

// outputBatchSize is the number of entries per transaction, so that a large listing delays no other run's writes.
const outputBatchSize = 2000

// SaveOutputEntries replaces a run's listing. FindOutput returns it only after SaveOutput.
func (j *Journal) SaveOutputEntries(ctx context.Context, run int64, entries []OutputEntry) error {
	if err := j.DeleteOutput(ctx, run); err != nil {
		return err
	}
	for batch := range slices.Chunk(entries, outputBatchSize) {
		err := j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error {
			ctx := context.WithoutCancel(ctx)
			insert, err := tx.PrepareContext(ctx, "INSERT OR REPLACE INTO output_entries (run, name, is_dir, size, modified) VALUES (?, ?, ?, ?, ?)")
			if err != nil {
				return err
			}
			defer insert.Close()
			for _, entry := range batch {
				if _, err := insert.ExecContext(ctx, run, entry.Name, entry.IsDir, entry.Size, entry.ModifiedMillis); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// SaveOutput makes a run's listing the newest one of record.Path.
func (j *Journal) SaveOutput(ctx context.Context, record OutputRecord) error {
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error {
		_, err := j.exec(ctx, tx, "INSERT OR REPLACE INTO outputs (run, dir, path, complete, has_data) VALUES (?, ?, ?, ?, ?)",
			record.Run, record.Drop, record.Path, record.Complete, record.HasData)
		return err
	})
}

// ClearDirectoryTimes sets ModifiedMillis to 0 for the directories in a run's listing.
func (j *Journal) ClearDirectoryTimes(ctx context.Context, run int64) error {
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error {
		_, err := j.exec(ctx, tx, "UPDATE output_entries SET modified = 0 WHERE run = ? AND is_dir", run)
		return err
	})
}

// DeleteOutput deletes a run's output record and listing.
func (j *Journal) DeleteOutput(ctx context.Context, run int64) error {
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error { return j.deleteOutput(ctx, tx, run) })
}

func (j *Journal) deleteOutput(ctx context.Context, tx *sql.Tx, run int64) error {
	if _, err := j.exec(ctx, tx, "DELETE FROM outputs WHERE run = ?", run); err != nil {
		return err
	}
	_, err := j.exec(ctx, tx, "DELETE FROM output_entries WHERE run = ?", run)
	return err
}

func (j *Journal) queryOutputs(ctx context.Context, where string, args ...any) ([]*OutputRecord, error) {
	return queryRows(ctx, j, func(rows *sql.Rows) (*OutputRecord, error) {
		var record OutputRecord
		return &record, rows.Scan(&record.Run, &record.Drop, &record.Path, &record.Complete, &record.HasData)
	}, "SELECT run, dir, path, complete, has_data FROM outputs WHERE "+where, args...)
}

// GetOutput returns a run's output record, or nil.
func (j *Journal) GetOutput(ctx context.Context, run int64) (*OutputRecord, error) {
	return getFirst(j.queryOutputs(ctx, "run = ?", run))
}

// FindOutput returns a drop's newest record for a qualified path, or nil.
func (j *Journal) FindOutput(ctx context.Context, drop, path string) (*OutputRecord, error) {
	return getFirst(j.queryOutputs(ctx, "path = ? AND dir = ? ORDER BY sequence DESC LIMIT 1", path, drop))
}

// ListIncompleteOutputs returns the records, of all drops, of data files that unsuccessful runs left behind and no later run has rewritten.
func (j *Journal) ListIncompleteOutputs(ctx context.Context) ([]*OutputRecord, error) {
	return j.queryOutputs(ctx, `has_data AND NOT complete
		AND NOT EXISTS (SELECT * FROM outputs later WHERE later.path = outputs.path AND later.sequence > outputs.sequence)`)
}

// ListOutputEntries returns a run's listing, sorted by name.
func (j *Journal) ListOutputEntries(ctx context.Context, run int64) ([]OutputEntry, error) {
	return queryRows(ctx, j, func(rows *sql.Rows) (entry OutputEntry, err error) {
		err = rows.Scan(&entry.Name, &entry.IsDir, &entry.Size, &entry.ModifiedMillis)
		return entry, err
	}, "SELECT name, is_dir, size, modified FROM output_entries WHERE run = ? ORDER BY name", run)
}
