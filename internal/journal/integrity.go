package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// ErrCorrupt means that a page or a record of the journal is damaged.
var ErrCorrupt = errors.New("is damaged")

// GetPath returns the path of the journal's database file in stateDir.
func GetPath(stateDir string) string { return filepath.Join(stateDir, "journal.db") }

// CheckIntegrity reads every page and record of the journal in stateDir, which
// must be absolute. It opens a connection of its own, because the page cache of
// an open Journal would hide damage. If there is no journal, the error matches fs.ErrNotExist.
func CheckIntegrity(ctx context.Context, stateDir string) error {
	if _, err := os.Stat(GetPath(stateDir)); err != nil {
		return err
	}
	db, err := openDatabase(GetPath(stateDir), "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	queries := []string{
		`SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'`,
		// SQLite has no checksum for the content of a record.
		`SELECT 'run ' || number || ' is not valid JSON' FROM runs WHERE NOT json_valid(CAST(data AS TEXT))`,
		`SELECT 'bundle ' || rowid || ' is not valid JSON' FROM bundles WHERE NOT json_valid(CAST(data AS TEXT))`,
	}
	var format int
	// A failure to read the format recurs in the first query. Before its migration, a journal lacks these tables.
	if db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format) == nil && format == currentFormat {
		for _, table := range []string{"bundle_versions", "steps", "attempts"} {
			queries = append(queries, fmt.Sprintf("SELECT 'a row of %[1]s is not valid JSON' FROM %[1]s WHERE NOT json_valid(data)", table))
		}
	}
	for _, query := range queries {
		var damage string
		switch err := db.QueryRowContext(ctx, query).Scan(&damage); {
		case err == nil:
			return fmt.Errorf("%w: %s", ErrCorrupt, strings.Join(strings.Fields(damage), " "))
		case isCorruption(err):
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		case !errors.Is(err, sql.ErrNoRows):
			return err
		}
	}
	return nil
}

func isCorruption(err error) bool {
	const primaryCodeMask = 0xff
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && (cause.Code()&primaryCodeMask == sqlite3.SQLITE_CORRUPT || cause.Code()&primaryCodeMask == sqlite3.SQLITE_NOTADB)
}

// CheckStateDir returns nil if files can be written in the state directory.
func (j *Journal) CheckStateDir() error { return j.lock.CheckWritable() }

// CheckWritable returns nil if the latest transaction succeeded, or else if a new one does.
func (j *Journal) CheckWritable(ctx context.Context) error {
	if !j.lastWriteFailed.Load() {
		return nil
	}
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error {
		// This writes the first page and changes no value.
		_, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", currentFormat))
		return err
	})
}
