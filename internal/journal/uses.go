package journal

import (
	"context"
	"database/sql"
	"encoding/json"
	"path"
	"strings"
)

// The table uses maps a path to the bundles that depend on it. Its column awaited is 1 for a pending request and 0 for
// a snapshot. Paths are in lower case, since descriptors match files case-insensitively.

// GetRoot returns the longest prefix of s.Path without wildcards. Every match is at or below that path.
func (s Scope) GetRoot() string {
	if at := strings.IndexAny(s.Path, `*?[{\`); s.Pattern && at >= 0 {
		return path.Dir(s.Path[:at] + "x")
	}
	return s.Path
}

func (j *Journal) writeUsesRows(ctx context.Context, tx *sql.Tx, record *Bundle) error {
	if _, err := j.exec(ctx, tx, "DELETE FROM uses INDEXED BY uses_by_name WHERE dir = ? AND name = ?", record.Drop, record.Name); err != nil {
		return err
	}
	paths := map[bool][]string{}
	addPath := func(isPending bool, path string) {
		// Files in the bundle's own directory are found by the bundle's name.
		if top, _, _ := strings.Cut(path, "/"); top != record.Name {
			paths[isPending] = append(paths[isPending], strings.ToLower(path))
		}
	}
	for _, scope := range record.Snapshot.Scopes {
		addPath(false, scope.GetRoot())
	}
	for file := range record.Snapshot.Files {
		addPath(false, file)
	}
	if record.Pending != nil {
		for _, scope := range record.Pending.Scopes {
			addPath(true, scope.GetRoot())
		}
	}
	for isPending, list := range paths {
		encoded, err := json.Marshal(list)
		if err != nil {
			return err
		}
		_, err = j.exec(ctx, tx, "INSERT OR IGNORE INTO uses SELECT ?, ?, value, ? FROM json_each(?)", record.Drop, record.Name, isPending, string(encoded))
		if err != nil {
			return err
		}
	}
	return nil
}

// ListBundlesUsingFile returns the bundles to reconcile when file changes: those whose pending request needs it, and
// the bundle that ran with it if there is exactly one.
func (j *Journal) ListBundlesUsingFile(ctx context.Context, drop, file string) ([]string, error) {
	var names []string
	for at := strings.ToLower(file); ; at = path.Dir(at) {
		found, err := queryRows(ctx, j, scanValue[string], `SELECT name FROM uses WHERE dir = ?1 AND path = ?2 AND awaited = 1 UNION ALL
			SELECT min(name) FROM (SELECT name FROM uses WHERE dir = ?1 AND path = ?2 AND awaited = 0 LIMIT 2) HAVING count(*) = 1`, drop, at)
		names = append(names, found...)
		if err != nil || at == "." {
			return names, err
		}
	}
}

// IsUsedByOtherBundle reports whether file is in the snapshot, pending request or directory of a bundle other than
// name.
func (j *Journal) IsUsedByOtherBundle(ctx context.Context, drop, name, file string) (bool, error) {
	top, _, _ := strings.Cut(file, "/")
	return getFirst(queryRows(ctx, j, scanValue[bool], `SELECT 1 FROM uses WHERE dir = ?1 AND path = ?2 AND name != ?3 UNION ALL
		SELECT 1 FROM bundles WHERE dir = ?1 AND name = ?4 AND name != ?3 LIMIT 1`, drop, strings.ToLower(file), name, top))
}
