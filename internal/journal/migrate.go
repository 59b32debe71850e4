package journal

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"fmt"

	"github.com/jobdrop/jobdrop/internal/safedir"
)

// currentFormat is the journal's format number, which SQLite stores as user_version.
const currentFormat = 2

// schemaFiles has formatN.sql, which takes the tables from format N-1 to N.
//
//go:embed schema
var schemaFiles embed.FS

// migrate brings the journal to currentFormat in one transaction, so a crash leaves the old format intact.
func (j *Journal) migrate(ctx context.Context) error {
	var format int
	err := j.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format)
	switch {
	case err != nil:
		return err
	case format > currentFormat:
		return fmt.Errorf("its format %d is from a newer jobdrop; install that version again", format)
	case j.lock == nil && format < currentFormat:
		return fmt.Errorf("its format %d is old; start the daemon once to upgrade it", format)
	case j.lock == nil:
		return nil
	}
	if j.writer, err = j.db.Conn(ctx); err != nil {
		return err
	}
	return j.runTransaction(ctx, safedir.Durable, func(tx *sql.Tx) error {
		for next := format + 1; next <= currentFormat; next++ {
			script, err := schemaFiles.ReadFile(fmt.Sprintf("schema/format%d.sql", next))
			if err == nil {
				_, err = tx.ExecContext(ctx, string(script))
			}
			if err == nil && next == 2 {
				err = convertFormat1Runs(ctx, tx)
			}
			if err != nil {
				return fmt.Errorf("migrate to format %d: %w", next, err)
			}
		}
		_, err := tx.ExecContext(ctx, fmt.Sprintf(`PRAGMA user_version = %d;
			INSERT INTO identity SELECT '%s' WHERE NOT EXISTS (SELECT * FROM identity)`, currentFormat, rand.Text()))
		if err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, "SELECT id FROM identity").Scan(&j.id)
	})
}
