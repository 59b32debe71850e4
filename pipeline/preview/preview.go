// Package preview shows what a bundle would do, for `jobdrop check`. It is the plan and read-only probes.
package preview

import (
	"context"
	"fmt"
	"os"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/internal/safedir"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Preview is what a bundle would do if it were dropped now. Its JSON form is documented.
type Preview struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Cluster string `json:"cluster"`
	User    string `json:"user"`
	plan.Summary
	Notes  []string      `json:"notes,omitempty"`
	Splits []split.Split `json:"splits"` // empty, with a note, if only the run can compute them
}

func (p *Preview) addNote(note string) {
	if note != "" {
		p.Notes = append(p.Notes, note)
	}
}

// Check returns the preview of the bundle at bundlePath in drop. It changes nothing.
func Check(ctx context.Context, drop settings.Drop, stateDir, bundlePath string) (*Preview, error) {
	tempDir, err := os.MkdirTemp("", "jobdrop-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	copies, err := store.Open(tempDir)
	if err != nil {
		return nil, err
	}
	site, err := drop.Cluster.LoadSite()
	if err != nil {
		return nil, err
	}
	upload, err := collect.ReadPath(ctx, bundlePath, jobkind.Select, drop.GetCollectOptions("", copies, site))
	if err != nil {
		return nil, err
	}
	connectCtx, cancel := context.WithTimeout(ctx, cluster.ConnectTimeout)
	defer cancel()
	conn, err := drop.Cluster.Connect(connectCtx, drop.User)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	p, kind, err := plan.Build(ctx, plan.Request{
		Drop: &drop, Cluster: conn, Copies: copies,
		Name: upload.Name, LogicalTime: upload.LogicalTime, Contents: upload.Contents, Token: "RUN", WorkDir: "/STAGING/RUN",
	}, jobkind.Select)
	if err != nil {
		return nil, err
	}
	preview := &Preview{Name: upload.Name, Kind: kind.GetName(), Cluster: drop.Cluster.Name, User: drop.User, Summary: p.Summarize(), Notes: p.GetWarnings()}
	if reason := upload.GetMarkerReason(isRemoteDirectory(drop.Dir)); reason != "" {
		preview.addNote("it waits for " + upload.Name + bundle.ReadySuffix + ", sent last, because " + reason)
	}
	var note string
	if _, err = p.ResolveFiles(ctx); err == nil {
		note, err = checkOutput(ctx, conn.FS, stateDir, drop.Dir, p)
		preview.addNote(note)
	}
	if err == nil {
		preview.Splits, note, err = kind.PreviewSplits(ctx, p)
		preview.addNote(note)
	}
	if err != nil && !retry.IsRetryable(err) && ctx.Err() == nil {
		return nil, cluster.ToUserError(err)
	} else if err != nil {
		return nil, err
	}
	if preview.Splits == nil {
		preview.Splits = []split.Split{} // JSON must have a list
	}
	return preview, nil
}

// checkOutput applies a run's own checks of who wrote the output and the input, if the user may read the journal.
func checkOutput(ctx context.Context, fsys hadoop.FileSystem, stateDir, dropDir string, p *plan.Plan) (note string, err error) {
	j, err := journal.OpenReadOnly(ctx, stateDir)
	if err != nil {
		return output.CheckWithoutJournal(ctx, fsys, p)
	}
	defer j.Close()
	preparation, err := output.Check(ctx, fsys, j, dropDir, p)
	if err != nil {
		return "", err
	} else if preparation.ReplacesResult {
		note = "the output exists; the run replaces it, because this drop wrote it"
	} else if preparation.FailedRun != 0 {
		note = fmt.Sprintf("the output holds what run %d left when it failed; the run deletes that", preparation.FailedRun)
	}
	_, err = output.CheckIncompleteInput(ctx, fsys, j, p.ListClusterInputs())
	return note, err
}

// isRemoteDirectory returns false if dir cannot be opened: Check needs no drop directory.
func isRemoteDirectory(dir string) bool {
	opened, err := safedir.Open(dir)
	if err != nil {
		return false
	}
	defer opened.Close()
	return opened.IsRemote()
}
