package journal

import (
	"context"
	"database/sql"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// GetRun returns a run by its number, or nil.
func (j *Journal) GetRun(ctx context.Context, number int64) (*Run, error) {
	return getFirst(j.queryRuns(ctx, "number = ?", number))
}

// HasRecordedSubmit reports whether an attempt of a run has sent its job, or the run has been pruned. It is true for run 0.
func (j *Journal) HasRecordedSubmit(ctx context.Context, number int64, attemptNumber int) (bool, error) {
	return getFirst(queryRows(ctx, j, scanValue[bool], `SELECT EXISTS (SELECT * FROM attempts WHERE run = ?1 AND number = ?2 AND sent)
		OR NOT EXISTS (SELECT * FROM runs WHERE number = ?1) AND ?1 <= coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'runs'), 0)`,
		number, attemptNumber))
}

// ListLiveTokens returns the tokens of all open runs and of their attempts.
func (j *Journal) ListLiveTokens(ctx context.Context) ([]string, error) {
	return queryRows(ctx, j, scanValue[string], `SELECT data ->> '$.token' FROM runs INDEXED BY open_runs WHERE open UNION
		SELECT token FROM attempts WHERE run IN (SELECT number FROM runs INDEXED BY open_runs WHERE open)`)
}

// ListLiveDigests returns the digests of the files that the open runs of a drop use, or of all drops if drop is empty.
func (j *Journal) ListLiveDigests(ctx context.Context, drop string) ([]string, error) {
	return queryRows(ctx, j, scanValue[string], `SELECT DISTINCT node.value FROM bundle_versions, json_tree(bundle_versions.data) AS node
		WHERE bundle_versions.id IN (SELECT version FROM runs INDEXED BY open_runs WHERE open AND ?1 IN ('', dir))
		AND node.key = 'sha256' AND node.type = 'text'`, drop)
}

// ListOpenRuns lists the runs that are not closed, oldest first.
func (j *Journal) ListOpenRuns(ctx context.Context) ([]*Run, error) {
	return j.queryRuns(ctx, "number IN (SELECT number FROM runs INDEXED BY open_runs WHERE open) ORDER BY number")
}

// FindRunByID returns the newest run in drop, other than run number except, that prevents id from running again, or
// nil.
func (j *Journal) FindRunByID(ctx context.Context, drop, id string, except int64) (*Run, error) {
	return getFirst(j.queryRuns(ctx, `dir = ? AND id = ? AND id != '' AND number != ?
		AND +state NOT IN ('failed', 'killed', 'rejected') ORDER BY number DESC LIMIT 1`, drop, id, except))
}

// hasResultCondition is true for a run that put a complete result at its output.
const hasResultCondition = `+state = 'succeeded' OR data ->> '$.error.code' IS 'fetch_failed'`

// FindLastWriter returns the newest run of a drop that put a result at a qualified path, or nil.
func (j *Journal) FindLastWriter(ctx context.Context, drop, output string) (*Run, error) {
	return getFirst(j.queryRuns(ctx, `dir = ? AND output = ? AND output != ''
		AND (`+hasResultCondition+`) ORDER BY number DESC LIMIT 1`, drop, output))
}

// FindLastFailure returns the newest run of a drop whose job may have left files at a qualified path, or nil.
func (j *Journal) FindLastFailure(ctx context.Context, drop, output string) (*Run, error) {
	return getFirst(j.queryRuns(ctx, `dir = ? AND output = ? AND output != ''
		AND +state IN ('failed', 'killed', 'unknown') ORDER BY number DESC LIMIT 1`, drop, output))
}

// Filter selects runs or bundles. A zero field matches all.
type Filter struct {
	Drop, Name string
	States     []bundle.State
	Limit      int
}

func (f Filter) buildWhereClause(stateColumn string) (string, []any) {
	where, args := "1", []any{}
	if f.Drop != "" {
		where, args = where+" AND dir = ?", append(args, f.Drop)
	}
	if f.Name != "" {
		where, args = where+" AND name = ?", append(args, f.Name)
	}
	if len(f.States) > 0 {
		where += " AND " + stateColumn + " IN (''"
		for _, state := range f.States {
			where, args = where+", ?", append(args, string(state))
		}
		where += ")"
	}
	limit := f.Limit
	if limit == 0 {
		limit = -1
	}
	return where + " ORDER BY rowid DESC LIMIT ?", append(args, limit)
}

// ListRuns lists runs, newest first.
func (j *Journal) ListRuns(ctx context.Context, filter Filter) ([]*Run, error) {
	where, args := filter.buildWhereClause("state")
	// Selecting the numbers first avoids sorting whole rows.
	return j.queryRuns(ctx, "number IN (SELECT number FROM runs WHERE "+where+") ORDER BY number DESC", args...)
}

// Count is the number of runs and pending requests of Drop that are in State.
type Count struct {
	Drop  string
	State bundle.State
	Count int
}

// CountByState returns a Count for each drop and state in the journal.
func (j *Journal) CountByState(ctx context.Context) ([]Count, error) {
	return queryRows(ctx, j, func(rows *sql.Rows) (c Count, err error) {
		err = rows.Scan(&c.Drop, &c.State, &c.Count)
		return c, err
	}, `SELECT dir, state, sum(n) FROM (
		SELECT dir, state, count(*) AS n FROM runs GROUP BY state, dir UNION ALL
		SELECT dir, notice, count(*) FROM bundles WHERE notice != '' GROUP BY notice, dir) GROUP BY dir, state`)
}

// Retention periods of a closed run that no bundle's receipt shows. EvidenceRetention applies to a run that holds an
// id or last wrote an output, so that a yearly job still finds both.
const (
	RunRetention      = 30 * 24 * time.Hour
	EvidenceRetention = 400 * 24 * time.Hour
)

// Prune deletes the runs whose retention has expired at now. SQLite reuses their pages. The column taken holds the
// time at which a run was accepted, in Unix seconds.
func (j *Journal) Prune(ctx context.Context, now time.Time) error {
	old, err := queryRows(ctx, j, scanValue[int64], `SELECT number FROM runs WHERE NOT open AND taken < ?
		AND NOT EXISTS (SELECT * FROM bundles WHERE run = number)
		AND (taken < ? OR NOT (id != '' AND state IN ('succeeded', 'unknown') OR output != ''
			AND (`+hasResultCondition+` OR EXISTS (SELECT * FROM outputs WHERE run = number))
			AND NOT EXISTS (SELECT * FROM runs later WHERE later.dir = runs.dir AND later.output = runs.output AND later.output != ''
				AND later.number > runs.number AND (`+hasResultCondition+`)
				AND NOT EXISTS (SELECT * FROM outputs own JOIN outputs other ON other.run = later.number WHERE own.run = runs.number AND own.sequence > other.sequence))))`,
		now.Add(-RunRetention).Unix(), now.Add(-EvidenceRetention).Unix())
	for i := 0; i < len(old) && err == nil; i++ {
		err = j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error { return j.deleteRun(ctx, tx, old[i]) })
	}
	return err
}
