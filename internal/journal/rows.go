package journal

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// This file maps a Run to its rows in runs, bundle_versions, steps and attempts.

// rowQuery runs a statement in a write transaction and returns its first row.
type rowQuery func(text string, args ...any) *sql.Row

func (query rowQuery) exec(text string, args ...any) error {
	if err := query(text, args...).Scan(); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return nil
}

func (j *Journal) newRowQuery(ctx context.Context, tx *sql.Tx) rowQuery {
	ctx = context.WithoutCancel(ctx)
	return func(text string, args ...any) *sql.Row {
		prepared, err := j.getStatement(ctx, text)
		if err != nil {
			return tx.QueryRowContext(ctx, text, args...) // a Row is the only carrier of the error
		}
		return tx.StmtContext(ctx, prepared).QueryRowContext(ctx, args...)
	}
}

// jsonColumn is an SQL argument that encodes value as JSON text.
type jsonColumn struct{ value any }

func (c jsonColumn) Value() (driver.Value, error) {
	data, err := json.Marshal(c.value)
	return string(data), err
}

// CreateRun adds a run and makes it the bundle's newest, in one transaction. It sets run.Number and record.Run.
func (j *Journal) CreateRun(ctx context.Context, run *Run, record *Bundle) error {
	return j.runTransaction(ctx, safedir.Volatile, func(tx *sql.Tx) error {
		run.Number = 0
		if err := insertRun(j.newRowQuery(ctx, tx), run); err != nil {
			return err
		}
		record.Run = run.Number
		return j.writeBundleRow(ctx, tx, record)
	})
}

// insertRun writes all rows of a run that has one attempt in each step. If run.Number is 0, it sets it to a new number.
func insertRun(query rowQuery, run *Run) error {
	var version int64
	err := query(`INSERT INTO bundle_versions (dir, name, digest, data) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET dir = dir RETURNING id`,
		run.Drop, run.Name, run.Contents.ComputeDigest(), jsonColumn{run.Contents}).Scan(&version)
	if err != nil {
		return err
	}
	err = query(`INSERT INTO runs (number, dir, name, id, state, output, open, taken, data, version, trigger_type, trigger_key, logical_time, rerun_of)
		VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (number) DO UPDATE SET (data, version, trigger_type, logical_time) = (excluded.data, excluded.version, excluded.trigger_type, excluded.logical_time)
		RETURNING number`,
		run.Number, run.Drop, run.Name, run.ID, string(run.State), run.GetAttempt().Report.OutputURI, !run.Closed, run.Times.Taken.Unix(), jsonColumn{run},
		version, run.Trigger.Type, run.Trigger.Key, run.LogicalTime.Unix(), run.RerunOf).Scan(&run.Number)
	for position := 0; position < len(run.Steps) && err == nil; position++ {
		err = query.exec("INSERT INTO steps VALUES (?, ?, ?)", run.Number, position, jsonColumn{run.Steps[position]})
	}
	if err != nil {
		return err
	}
	return saveLastAttempts(query, run)
}

// SaveRun records the status of a run and the last attempt of each step. Earlier attempts never change.
func (j *Journal) SaveRun(ctx context.Context, run *Run, durability safedir.Durability) error {
	return j.runTransaction(ctx, durability, func(tx *sql.Tx) error {
		query := j.newRowQuery(ctx, tx)
		err := query.exec("UPDATE runs SET state = ?, output = ?, open = ?, data = ? WHERE number = ?",
			string(run.State), run.GetAttempt().Report.OutputURI, !run.Closed, jsonColumn{run}, run.Number)
		if err != nil {
			return err
		}
		return saveLastAttempts(query, run)
	})
}

func saveLastAttempts(query rowQuery, run *Run) error {
	for position, step := range run.Steps {
		last := step.Attempts[len(step.Attempts)-1]
		err := query.exec("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET sent = excluded.sent, data = excluded.data",
			run.Number, position, last.Number, last.Token, last.hasSentJob(), jsonColumn{last})
		if err == nil && last.Number > 1 {
			err = query.exec("DELETE FROM attempts WHERE run = ? AND step = ? AND number < ? AND NOT sent", run.Number, position, last.Number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// queryRuns returns the runs that an SQL condition selects. One statement reads all their rows, so they are consistent.
func (j *Journal) queryRuns(ctx context.Context, where string, args ...any) ([]*Run, error) {
	return queryRows(ctx, j, scanRun, `SELECT number, data, (SELECT data FROM bundle_versions WHERE id = version),
		(SELECT '[' || group_concat('{"step":' || data || ',"attempts":[' ||
			(SELECT group_concat(data, ',' ORDER BY number) FROM attempts WHERE run = steps.run AND step = position) || ']}', ',' ORDER BY position) || ']'
		FROM steps WHERE run = runs.number)
		FROM runs WHERE `+where, args...)
}

func scanRun(rows *sql.Rows) (*Run, error) {
	var run Run
	var runData, contentsData, stepsData sql.RawBytes
	if err := rows.Scan(&run.Number, &runData, &contentsData, &stepsData); err != nil {
		return nil, err
	}
	var steps []struct {
		Step     Step      `json:"step"`
		Attempts []Attempt `json:"attempts"`
	}
	if err := errors.Join(json.Unmarshal(runData, &run), json.Unmarshal(contentsData, &run.Contents), json.Unmarshal(stepsData, &steps)); err != nil {
		return nil, fmt.Errorf("run %d: %w", run.Number, err)
	}
	for _, row := range steps {
		row.Step.Attempts = row.Attempts
		run.Steps = append(run.Steps, row.Step)
	}
	return &run, nil
}

// deleteRun deletes a run that no bundle shows, with its rows in every table.
func (j *Journal) deleteRun(ctx context.Context, tx *sql.Tx, number int64) error {
	query := j.newRowQuery(ctx, tx)
	var version int64
	err := query("DELETE FROM runs WHERE number = ?1 AND NOT EXISTS (SELECT * FROM bundles WHERE run = ?1) RETURNING version", number).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(
		query.exec("DELETE FROM bundle_versions WHERE id = ?1 AND NOT EXISTS (SELECT * FROM runs WHERE version = ?1)", version),
		query.exec("DELETE FROM steps WHERE run = ?", number),
		query.exec("DELETE FROM attempts WHERE run = ?", number),
		j.deleteOutput(ctx, tx, number))
}
