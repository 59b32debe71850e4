package publish

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/journal/journaltest"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// closedRuns implements Runs for a drop that has no open run.
type closedRuns struct{ *journal.Journal }

func (closedRuns) ListUnfinishedRuns(string, int64) []*journal.Run { return nil }

func (r closedRuns) UpdateRun(ctx context.Context, number int64, change func(*journal.Run)) error {
	run, err := r.GetRun(ctx, number)
	if err != nil {
		return err
	}
	change(run)
	return r.SaveRun(ctx, run, safedir.Volatile)
}

// newResultFixture returns the bundle wc, whose succeeded run has a hidden result directory with two parts.
func newResultFixture(t *testing.T) (*Publisher, *Bundle) {
	dropDir := t.TempDir()
	j := require.Value(journal.Open(t.Context(), t.TempDir()))(t)
	b := &Bundle{
		Root:    require.Value(safedir.Open(dropDir))(t),
		Record:  &journal.Bundle{Drop: dropDir, Name: "wc", Fetched: "wc.output"},
		LastRun: journaltest.NewRun(dropDir, bundle.Receipt{Name: "wc", ID: "monday", State: bundle.Succeeded, Fetched: "wc.output"}),
	}
	t.Cleanup(func() { _, _ = j.Close(), b.Root.Close() })
	b.LastRun.Token = "token"
	hiddenDir := filepath.Join(dropDir, output.GetFetchTempName("token"))
	require.NoError(t, j.CreateRun(t.Context(), b.LastRun, b.Record), os.MkdirAll(filepath.Join(hiddenDir, "2027"), 0o755))
	for _, part := range []string{"part-0", "2027/part-1"} {
		require.NoError(t, os.WriteFile(filepath.Join(hiddenDir, part), []byte(part), 0o644))
	}
	return &Publisher{Journal: j, Runs: closedRuns{j}}, b
}

func TestResultIsLostOnlyWithItsLastCompleteCopy(t *testing.T) {
	publisher, owner := newResultFixture(t)
	follower, dropDir := *owner, owner.Record.Drop
	follower.Record = &journal.Bundle{Drop: dropDir, Name: "other", Run: owner.LastRun.Number, Fetched: "other.output"}
	require.NoError(t, publisher.publishResult(t.Context(), owner), publisher.Journal.SaveBundle(t.Context(), follower.Record), publisher.publishResult(t.Context(), &follower))

	for _, step := range []struct {
		deletedFile  string
		expectedLost bool
	}{{"wc.output/part-0", false}, {"other.output/2027/part-1", true}} {
		require.NoError(t, os.Remove(filepath.Join(dropDir, step.deletedFile)))
		if isLost, err := publisher.IsResultLost(t.Context(), owner, owner.LastRun); err != nil || isLost != step.expectedLost {
			t.Errorf("without %s, IsResultLost returned %t, %v; expected %t", step.deletedFile, isLost, err, step.expectedLost)
		}
	}
}

func TestHiddenResultRetention(t *testing.T) {
	publisher, b := newResultFixture(t)
	for _, step := range []struct {
		publishedAt time.Time
		age         time.Duration
		expected    bool
	}{
		{time.Time{}, 2 * hiddenResultRetention, true}, // a request is still waiting
		{time.Now(), hiddenResultRetention / 2, true},
		{time.Now(), 2 * hiddenResultRetention, false},
	} {
		b.Record.PublishedAt = step.publishedAt
		require.NoError(t, publisher.Journal.SaveBundle(t.Context(), b.Record))
		actual, err := IsHiddenResultRetained(t.Context(), publisher.Journal, &settings.Drop{Dir: b.Record.Drop}, output.GetFetchTempName("token"), step.age)
		if err != nil || actual != step.expected {
			t.Errorf("for %+v, IsHiddenResultRetained returned %t, %v", step, actual, err)
		}
	}
}
