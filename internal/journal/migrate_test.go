package journal_test

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/publish"
)

// createStateDir creates a state directory from an SQL script.
func createStateDir(t *testing.T, script string) (dir string, db *sql.DB) {
	dir = t.TempDir()
	db = require.Value(sql.Open("sqlite", journal.GetPath(dir)))(t)
	t.Cleanup(func() { _ = db.Close() })
	require.Value(db.ExecContext(t.Context(), script))(t)
	return dir, db
}

func readFixture(t *testing.T, name string) string {
	return string(require.Value(os.ReadFile("testdata/" + name))(t))
}

// jsonObject is a decoded JSON object.
type jsonObject = map[string]any

func decodeObject(t *testing.T, data []byte) (object jsonObject) {
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&object))
	return object
}

// readDataColumn returns the data column of each row of table by keyColumn.
func readDataColumn(t *testing.T, db *sql.DB, table, keyColumn string) map[string]jsonObject {
	rows := require.Value(db.QueryContext(t.Context(), "SELECT "+keyColumn+", data FROM "+table))(t)
	defer rows.Close()
	objects := map[string]jsonObject{}
	for rows.Next() {
		var key string
		var data []byte
		require.NoError(t, rows.Scan(&key, &data))
		objects[key] = decodeObject(t, data)
	}
	require.NoError(t, rows.Err())
	return objects
}

// assertAllFieldsMigrated compares every stored field of every run and bundle with its value before the migration.
func assertAllFieldsMigrated(t *testing.T, j *journal.Journal, oldRuns, oldBundles map[string]jsonObject) {
	toObject := func(value any) jsonObject { return decodeObject(t, require.Value(json.Marshal(value))(t)) }
	runs := require.Value(j.ListRuns(t.Context(), journal.Filter{}))(t)
	assertEqual(t, "run count", len(runs), len(oldRuns))
	for _, run := range runs {
		old := oldRuns[fmt.Sprint(run.Number)]
		oldReceipt := old["receipt"].(jsonObject)
		oldReceipt["run"] = json.Number(fmt.Sprint(run.Number)) // absent until the first update
		actual := toObject(run.GetAttempt())
		actual["why"], actual["decided"], actual["receipt"], actual["contents"] = actual["error"], actual["decided_at"], toObject(publish.RenderReceipt(run)), toObject(run.Contents)
		if oldReceipt["descriptor"] == nil { // format1.sql abbreviates its receipts
			for _, key := range []string{"descriptor", "jar", "files"} {
				delete(actual["receipt"].(jsonObject), key)
			}
		}
		actual["timeout"] = toObject(run.GetStep())["timeout"]
		for _, key := range []string{"drop", "cluster", "user", "timeline", "stop", "closed"} {
			actual[key] = toObject(run)[key]
		}
		output := toObject(run.GetAttempt().Output)
		output["fetch"] = toObject(run.GetStep())["fetch"]
		oldOutput, _ := old["output"].(jsonObject)
		delete(oldOutput, "replaces") // checked by TestMigratedSwapKnowsThePreviousResult
		delete(old, "output")
		for key, expected := range oldOutput {
			assertEqual(t, fmt.Sprintf("output.%s of run %d", key, run.Number), output[key], expected)
		}
		for key, expected := range old {
			assertEqual(t, fmt.Sprintf("%s of run %d", key, run.Number), actual[key], expected)
		}
		assertEqual(t, "logical time", run.LogicalTime, run.Times.Taken)
		assertEqual(t, "run token", run.Token, run.GetAttempt().Token)
	}
	for name, expected := range oldBundles {
		assertEqual(t, "bundle "+name, toObject(require.Value(j.GetBundle(t.Context(), dropDir, name))(t)), expected)
	}
}

func TestEveryFormat1FieldMigrates(t *testing.T) {
	ctx := t.Context()
	dir, db := createStateDir(t, readFixture(t, "format1.sql")+"UPDATE sqlite_sequence SET seq = 7;")
	oldRuns, oldBundles := readDataColumn(t, db, "runs", "number"), readDataColumn(t, db, "bundles", "name")
	j := openJournal(t, dir)
	assertAllFieldsMigrated(t, j, oldRuns, oldBundles)
	cutoffCtime, _, err := j.GetCutoffCtime(ctx, dropDir)
	assertEqual(t, "cutoff ctime", require.Value(cutoffCtime, err)(t), 42)
	assertEqual(t, "journal id", j.ID(), "FORMATONE")
	assertEqual(t, "unpublished names", require.Value(j.ListUnpublishedNames(ctx, dropDir))(t), []string{"open"})
	assertEqual(t, "users of a file", require.Value(j.ListBundlesUsingFile(ctx, dropDir, "lib/new.jar"))(t), []string{"done"})
	assertEqual(t, "next run number", createRun(t, j, bundle.Receipt{Name: "next"}).Number, 8)
}

func TestReleasedJournalMigrates(t *testing.T) {
	ctx := t.Context()
	dir, db := createStateDir(t, readFixture(t, "format1_phases.sql"))
	oldRuns, oldBundles := readDataColumn(t, db, "runs", "number"), readDataColumn(t, db, "bundles", "name")
	j := openJournal(t, dir)
	assertAllFieldsMigrated(t, j, oldRuns, oldBundles)
	require.NoError(t, journal.CheckIntegrity(ctx, dir))

	nightly := require.Value(j.FindRunByID(ctx, dropDir, "monday", 0))(t)
	assertEqual(t, "writer of the output", require.Value(j.FindLastWriter(ctx, dropDir, nightly.GetAttempt().Report.OutputURI))(t), nightly)
	assertEqual(t, "unlisted", nightly.GetAttempt().Output.Unlisted, true)
	isSent := map[string]bool{}
	for _, run := range require.Value(j.ListOpenRuns(ctx))(t) {
		isSent[run.Name] = require.Value(j.HasRecordedSubmit(ctx, run.Number, 1))(t)
		assertEqual(t, "digest of "+run.Name, run.Contents.ComputeDigest(), require.Value(j.GetBundle(ctx, dropDir, run.Name))(t).Snapshot.Digest)
	}
	assertEqual(t, "sent jobs", isSent, map[string]bool{
		"queued": false, "uploading": false, "staging": false, "splitting": false, "sending": true, "fenced": true, "accepted": true,
		"running": true, "driver": true, "stopping": true, "decided": true, "swapping": true, "final": true,
	})
}

func TestMigratedSwapKnowsThePreviousResult(t *testing.T) {
	dir, _ := createStateDir(t, readFixture(t, "format1_phases.sql")+`
		UPDATE runs SET output = (SELECT output FROM runs WHERE name = 'swapping'), number = 0 - number WHERE name = 'nightly';
		UPDATE runs SET number = 100, data = json_set(CAST(data AS TEXT), '$.output.replaces', json('{"to": "2027-01-02T00:00:00Z"}')) WHERE name = 'swapping';
		UPDATE runs SET number = 99 WHERE name = 'nightly';`)
	run := require.Value(openJournal(t, dir).GetRun(t.Context(), 100))(t)
	assertEqual(t, "replaced run", run.GetAttempt().Output.ReplacesRun, 99)
}

func TestKillDuringMigrationLosesNothing(t *testing.T) {
	const dirVariable = "JOBDROP_TEST_MIGRATE_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		fmt.Println("opening")
		openJournal(t, dir)
		return
	}
	// The trigger never returns, so the kill finds 700 runs converted, more than SQLite's cache holds, and the last one not.
	dir, db := createStateDir(t, "PRAGMA journal_mode = WAL;"+readFixture(t, "format1_phases.sql")+`
		WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 700)
		INSERT INTO runs SELECT 100 + n, dir, name, id, state, output, open, taken, data FROM copies, runs WHERE name = 'nightly';
		CREATE TABLE padding (data);
		CREATE TRIGGER block BEFORE UPDATE ON runs WHEN OLD.number = 800 BEGIN
			INSERT INTO padding VALUES (zeroblob(16000000));
			SELECT count(*) FROM (WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT n FROM endless); END;
		PRAGMA wal_checkpoint(TRUNCATE);`)
	oldRuns, oldBundles := readDataColumn(t, db, "runs", "number"), readDataColumn(t, db, "bundles", "name")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), dirVariable+"="+dir)
	stdout := require.Value(child.StdoutPipe())(t)
	require.NoError(t, child.Start())
	require.Value(bufio.NewReader(stdout).ReadString('\n'))(t)
	for deadline := time.Now().Add(5 * time.Minute); require.Value(os.Stat(journal.GetPath(dir)+"-wal"))(t).Size() < 12e6; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the migration did not reach the last run")
		}
	}
	require.NoError(t, child.Process.Kill())
	if child.Wait() == nil {
		t.Fatal("the migration ended before the kill")
	}
	assertEqual(t, "runs after the kill", readDataColumn(t, db, "runs", "number"), oldRuns)
	require.Value(db.ExecContext(t.Context(), "DROP TRIGGER block"))(t)
	assertAllFieldsMigrated(t, openJournal(t, dir), oldRuns, oldBundles)
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir, _ := createStateDir(t, "PRAGMA user_version = 1000")
	for range 2 { // the first refusal releases the lock
		if _, err := journal.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "newer jobdrop") {
			t.Errorf("Open returned %v", err)
		}
	}
}
