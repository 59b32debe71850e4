// Package journal stores bundles, runs and their outcomes in SQLite. The daemon writes it, and the command line reads
// it concurrently.
package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	_ "modernc.org/sqlite" // the driver

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// Journal is safe for use by many goroutines.
type Journal struct {
	db   *sql.DB
	lock *safedir.Dir // nil when read only
	id   string

	statements sync.Map // prepared statements by their SQL text

	writeMu         sync.Mutex
	writer          *sql.Conn
	lastWriteFailed atomic.Bool
}

// Open opens or creates the journal in stateDir and locks out other daemons.
func Open(ctx context.Context, stateDir string) (*Journal, error) {
	if err := os.MkdirAll(stateDir, 0o750); err != nil {
		return nil, err
	}
	lock, err := safedir.Open(stateDir)
	if err != nil {
		return nil, err
	}
	if err := lock.Lock(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return openJournalFile(ctx, stateDir, lock, "_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)")
}

// OpenReadOnly opens a journal that a daemon may be writing. Where there is
// none yet, the error matches fs.ErrNotExist.
func OpenReadOnly(ctx context.Context, stateDir string) (*Journal, error) {
	if _, err := os.Stat(GetPath(stateDir)); err != nil {
		return nil, err
	}
	return openJournalFile(ctx, stateDir, nil, "mode=ro")
}

// openDatabase opens the SQLite file at the absolute path, with the URI parameters options.
func openDatabase(path, options string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&_pragma=cache_size(-1024)&" + options}
	return sql.Open("sqlite", source.String())
}

func openJournalFile(ctx context.Context, stateDir string, lock *safedir.Dir, options string) (*Journal, error) {
	path, err := filepath.Abs(GetPath(stateDir))
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(path, options)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	j := &Journal{db: db, lock: lock}
	if err := j.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), j.Close())
	}
	return j, nil
}

// ID returns the journal's random identifier, which distinguishes it from a lost or replaced journal.
func (j *Journal) ID() string { return j.id }

// Close closes the database and releases the state directory's lock.
func (j *Journal) Close() error {
	var err error
	if j.writer != nil {
		err = j.writer.Close()
	}
	err = errors.Join(err, j.db.Close())
	if j.lock != nil {
		err = errors.Join(err, j.lock.Close())
	}
	return err
}

// runTransaction calls do in a write transaction. A Durable one also syncs all earlier transactions. It ignores the
// cancellation of ctx, because the caller must know whether it committed.
func (j *Journal) runTransaction(ctx context.Context, durability safedir.Durability, do func(*sql.Tx) error) (err error) {
	ctx = context.WithoutCancel(ctx)
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	defer func() {
		if j.lastWriteFailed.Store(err != nil); err != nil {
			err = fmt.Errorf("write the journal: %w", err)
		}
	}()
	pragma := "PRAGMA synchronous = NORMAL"
	if durability == safedir.Durable {
		pragma = "PRAGMA synchronous = FULL"
	}
	if _, err := j.writer.ExecContext(ctx, pragma); err != nil {
		return err
	}
	tx, err := j.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // fails if SQLite has already rolled back, as after a full disk
		return err
	}
	return tx.Commit()
}

// getStatement returns the cached prepared statement for text. Parsing costs more than most of these queries.
func (j *Journal) getStatement(ctx context.Context, text string) (*sql.Stmt, error) {
	if known, ok := j.statements.Load(text); ok {
		return known.(*sql.Stmt), nil
	}
	prepared, err := j.db.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	j.statements.Store(text, prepared)
	return prepared, nil
}

// exec executes the statement text in tx, a transaction of runTransaction.
func (j *Journal) exec(ctx context.Context, tx *sql.Tx, text string, args ...any) (sql.Result, error) {
	ctx = context.WithoutCancel(ctx)
	prepared, err := j.getStatement(ctx, text)
	if err != nil {
		return nil, err
	}
	return tx.StmtContext(ctx, prepared).ExecContext(ctx, args...)
}

// queryRows returns a query's rows, each read by scan.
func queryRows[T any](ctx context.Context, j *Journal, scan func(*sql.Rows) (T, error), text string, args ...any) ([]T, error) {
	prepared, err := j.getStatement(ctx, text)
	if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	// Every query is short, and watching a context costs two goroutines each.
	rows, err := prepared.QueryContext(context.WithoutCancel(ctx), args...)
	if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

func scanJSON[T any](rows *sql.Rows) (*T, error) {
	data, err := scanValue[sql.RawBytes](rows)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(data, value)
}

func getFirst[T any](all []T, err error) (value T, _ error) {
	if len(all) > 0 {
		value = all[0]
	}
	return value, err
}
