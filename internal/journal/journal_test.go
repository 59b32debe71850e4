package journal_test

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

const dropDir = "/srv/etl"

func assertEqual[T any](t *testing.T, subject string, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", subject, diff)
	}
}

func openJournal(t *testing.T, dir string) *journal.Journal {
	j := require.Value(journal.Open(t.Context(), dir))(t)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func createRun(t *testing.T, j *journal.Journal, receipt bundle.Receipt) *journal.Run {
	run := journaltest.NewRun(dropDir, receipt)
	require.NoError(t, j.CreateRun(t.Context(), run, &journal.Bundle{Drop: dropDir, Name: receipt.Name}))
	return run
}

func TestSentAttemptsAreNeverReset(t *testing.T) {
	ctx, j := t.Context(), openJournal(t, t.TempDir())
	run := createRun(t, j, bundle.Receipt{Name: "wc", State: bundle.Queued})
	for _, phase := range []journal.Phase{journal.Staging, journal.Abandoned, journal.Staging} {
		run.GetAttempt().Job = &journal.Launch{Phase: phase}
		require.NoError(t, j.SaveRun(ctx, run, safedir.Volatile))
		run.GetStep().AddAttempt()
		require.NoError(t, j.SaveRun(ctx, run, safedir.Volatile))
	}
	assertEqual(t, "stored run", require.Value(j.GetRun(ctx, run.Number))(t), run)
	attempts := run.GetStep().Attempts
	if len(attempts) != 2 || attempts[0].Number != 2 || attempts[1].Number != 4 || attempts[0].Token == attempts[1].Token {
		t.Errorf("expected attempts 2 and 4 with different tokens, but have %+v", attempts)
	}
	for _, test := range []struct {
		run, attempt int
		expected     bool
	}{{0, 1, true}, {1, 2, true}, {1, 4, false}, {1, 5, false}, {2, 1, false}} {
		assertEqual(t, fmt.Sprint(test), require.Value(j.HasRecordedSubmit(ctx, int64(test.run), test.attempt))(t), test.expected)
	}
}

func TestOpenRunsAreGarbageCollectionRoots(t *testing.T) {
	ctx, j := t.Context(), openJournal(t, t.TempDir())
	var openRun *journal.Run
	for _, state := range []bundle.State{bundle.Succeeded, bundle.Queued} {
		openRun = journaltest.NewRun(dropDir, bundle.Receipt{Name: "wc", State: state})
		openRun.Contents = journal.Contents{Descriptor: journal.Item{SHA256: "job"}, Tmpjars: []journal.Item{{SHA256: string(state)}, {Name: "/remote.jar"}}}
		require.NoError(t, j.CreateRun(ctx, openRun, &journal.Bundle{}))
	}
	sorted := func(values []string, err error) []string {
		return slices.Sorted(slices.Values(require.Value(values, err)(t)))
	}
	assertEqual(t, "digests", sorted(j.ListLiveDigests(ctx, dropDir)), []string{"job", "queued"})
	assertEqual(t, "digests of all drops", sorted(j.ListLiveDigests(ctx, "")), []string{"job", "queued"})
	assertEqual(t, "digests of another drop", sorted(j.ListLiveDigests(ctx, "/other")), nil)
	assertEqual(t, "tokens", sorted(j.ListLiveTokens(ctx)), sorted([]string{openRun.Token, openRun.GetAttempt().Token}, nil))
}

func TestDigestEncodingIsStable(t *testing.T) {
	item := journal.Item{Name: "é<&>\"\\\u2028\t\x01\x7f", Link: "l", SHA256: "aa"}
	contents := journal.Contents{Jar: &item, Tmpfiles: []journal.Item{{Name: "a"}, {Name: "b"}}, Inputs: map[string][]string{"z": {"x", "y"}, "a": nil}}
	expected := sha256.Sum256([]byte(`{"descriptor":{"name":""},"jar":{"name":"é\u003c\u0026\u003e\"\\\u2028\t\u0001` + "\x7f" +
		`","link":"l","sha256":"aa"},"tmpfiles":[{"name":"a"},{"name":"b"}],"inputs":{"a":null,"z":["x","y"]}}`))
	assertEqual(t, "digest", contents.ComputeDigest(), hex.EncodeToString(expected[:]))
}

func TestSingleWriterAndConcurrentReaders(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()+"/a ?#% b"
	if _, err := journal.OpenReadOnly(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before there is a journal: %v", err)
	}
	j := require.Value(journal.Open(ctx, dir))(t)
	if _, err := journal.Open(ctx, dir); !errors.Is(err, safedir.ErrLocked) {
		t.Errorf("a second writer: %v", err)
	}
	reader := require.Value(journal.OpenReadOnly(ctx, dir))(t)
	createRun(t, j, bundle.Receipt{Name: "wc", State: bundle.Queued})
	assertEqual(t, "the reader's counts", require.Value(reader.CountByState(ctx))(t), []journal.Count{{Drop: dropDir, State: bundle.Queued, Count: 1}})
	require.NoError(t, errors.Join(reader.Close(), j.Close()))
	assertEqual(t, "the id after a restart", openJournal(t, dir).ID(), j.ID())
	if openJournal(t, t.TempDir()).ID() == j.ID() {
		t.Error("two journals have one id")
	}
}

func TestInvalidUTF8NamesAreDistinct(t *testing.T) {
	ctx, j := t.Context(), openJournal(t, t.TempDir())
	require.NoError(t, j.SaveBundle(ctx, &journal.Bundle{Drop: dropDir, Name: "\xe9", Run: 1}))
	assertEqual(t, "the other name", require.Value(j.GetBundle(ctx, dropDir, "\xe8"))(t), &journal.Bundle{Drop: dropDir, Name: "\xe8"})
	assertEqual(t, "unpublished names", require.Value(j.ListUnpublishedNames(ctx, dropDir))(t), []string{"\xe9"})
}

func TestFindBundlesByFile(t *testing.T) {
	ctx, j := t.Context(), openJournal(t, t.TempDir())
	for _, record := range []*journal.Bundle{
		{Name: "a", Snapshot: journal.Snapshot{Files: map[string]journal.FileVersion{"Shared.jar": {}, "a.jar": {}}}},
		{Name: "b", Snapshot: journal.Snapshot{Scopes: []journal.Scope{{Path: "shared.jar"}, {Path: "data/2027-*/x", Pattern: true}}}},
		{Name: "c", Pending: &journal.PendingRequest{Scopes: []journal.Scope{{Path: "a.jar"}}}},
	} {
		record.Drop = dropDir
		require.NoError(t, j.SaveBundle(ctx, record))
	}
	for file, expected := range map[string][]string{"A.JAR": {"a", "c"}, "shared.jar": nil, "data/2027-01/x": {"b"}, "other": nil} {
		assertEqual(t, "bundles using "+file, slices.Sorted(slices.Values(require.Value(j.ListBundlesUsingFile(ctx, dropDir, file))(t))), expected)
	}
	assertEqual(t, "in another drop", require.Value(j.ListBundlesUsingFile(ctx, "/other", "a.jar"))(t), nil)
	for file, expected := range map[string]bool{"shared.jar": true, "a.jar": true, "b/app.jar": true, "a/app.jar": false} {
		assertEqual(t, "others use "+file, require.Value(j.IsUsedByOtherBundle(ctx, dropDir, "a", file))(t), expected)
	}
	require.NoError(t, j.DeleteBundle(ctx, dropDir, "b"))
	assertEqual(t, "after b is deleted", require.Value(j.ListBundlesUsingFile(ctx, dropDir, "shared.jar"))(t), []string{"a"})
}

func TestPruneKeepsRunsWithIDOrOutput(t *testing.T) {
	ctx, j, now := t.Context(), openJournal(t, t.TempDir()), time.Now()
	pruneAndListNames := func(after time.Duration) (names []string) {
		require.NoError(t, j.Prune(ctx, now.Add(after)))
		for _, run := range require.Value(j.ListRuns(ctx, journal.Filter{}))(t) {
			names = append(names, run.Name)
		}
		slices.Reverse(names)
		return names
	}
	for _, receipt := range []bundle.Receipt{
		{Name: "shown", State: bundle.Failed}, {Name: "open", State: bundle.Running}, {Name: "plain", State: bundle.Succeeded},
		{Name: "id", State: bundle.Succeeded, ID: "x"}, {Name: "failed id", State: bundle.Failed, ID: "y"},
		{Name: "overwritten", State: bundle.Succeeded, Output: "/out"}, {Name: "writer", State: bundle.Succeeded, Output: "/out"},
	} {
		receipt.Times.Taken = now
		if createRun(t, j, receipt); receipt.Name != "shown" {
			require.NoError(t, j.DeleteBundle(ctx, dropDir, receipt.Name))
		}
	}
	assertEqual(t, "within the retention", len(pruneAndListNames(journal.RunRetention-time.Hour)), 7)
	assertEqual(t, "after it", pruneAndListNames(journal.RunRetention+time.Hour), []string{"shown", "open", "id", "writer"})
	assertEqual(t, "after EvidenceRetention", pruneAndListNames(journal.EvidenceRetention+time.Hour), []string{"shown", "open"})
}
