package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/retry"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// submission is an attempt that is being staged. It implements jobkind.Submitter.
type submission struct {
	run      *run
	conn     *cluster.Connection
	plan     *plan.Plan
	kindName string
	stager   *stage.Stager
	permit   *stagingPermit

	// From RunPreflightChecks:
	files       plan.Files
	reservedJob hadoop.JobRef
}

func (s *submission) AcquireDriverSlot(ctx context.Context) error {
	r, queue := s.run, s.plan.GetQueue()
	slots := r.runner.getDriverSlots(queue)
	if slices.Contains(r.slots, slots) {
		return nil
	}
	limit, err := s.conn.Scheduler.CountDriverSlots(ctx, queue)
	if err != nil {
		return err
	}
	slots.setLimit(limit)
	err = slots.acquire(ctx, func() {
		s.permit.release()
		r.SetWaitReason(ctx, fmt.Sprintf("for one of the %d drivers in queue %s to end, so that their jobs have room", limit, queue))
	})
	if err != nil {
		return err
	}
	r.slots = append(r.slots, slots)
	if err := s.permit.acquire(ctx); err != nil || len(r.node.inputs) == 0 {
		return err
	}
	// A writer of the input may have arrived during the wait. The next attempt waits for it.
	if writer, _ := r.runner.group.dependencies.findWriter(r, r.listPeers(s.conn.FS)); writer != nil {
		return retry.Mark(errors.New(describeInputWait(writer)))
	}
	return nil
}

func (s *submission) RunPreflightChecks(ctx context.Context, prepareInput func(context.Context) error) error {
	runner, fsys := s.run.runner, s.conn.FS
	var preparation output.Preparation
	var outputErr, filesErr, inputErr, prepareErr error
	var checks errgroup.Group // its own error is the cluster's
	checks.Go(func() error {
		if outputErr = s.run.claimOutput(s.plan.GetOutputURI()); outputErr == nil {
			preparation, outputErr = output.Check(ctx, fsys, runner.Journal, runner.Drop.Dir, s.plan)
		}
		return nil
	})
	checks.Go(func() error {
		var obsoleteRuns []int64
		obsoleteRuns, inputErr = output.CheckIncompleteInput(ctx, fsys, runner.Journal, s.plan.ListClusterInputs())
		for _, number := range obsoleteRuns {
			_ = runner.Journal.DeleteOutput(ctx, number) // only spares later runs a call
		}
		return nil
	})
	checks.Go(func() error {
		s.files, filesErr = s.plan.ResolveFiles(ctx)
		return nil
	})
	checks.Go(func() error {
		_, err := s.conn.Scheduler.EnsureStagingArea(ctx)
		return err
	})
	checks.Go(func() (err error) {
		s.reservedJob, err = stage.ReserveJob(ctx, s.conn, s.plan.GetToken())
		return err
	})
	// prepareInput uploads the bundle's data, which is wasted if a check refuses the job.
	if !s.plan.HasData() || cmp.Or(checks.Wait(), outputErr, filesErr, inputErr) == nil {
		prepareErr = prepareInput(ctx)
	}
	clusterErr := checks.Wait()
	// The order decides which of several errors the receipt names.
	if err := cmp.Or(clusterErr, outputErr, filesErr, inputErr, prepareErr); err != nil {
		return err
	}
	if preparation.ReplacesResult {
		// The staging directory is journalled before it exists, so that it is always deleted.
		if err := s.run.updateAttempt(ctx, func(attempt *journal.Attempt) { attempt.Output = s.plan.GetOutput() }); err != nil {
			return err
		}
	}
	return output.Prepare(ctx, fsys, runner.Journal, s.plan.GetOutput(), preparation)
}

// claimOutput fails if another unfinished run will write uri. An empty uri needs no claim.
func (r *run) claimOutput(uri string) error {
	if uri == "" {
		return nil
	}
	other, isClaimed := r.runner.group.claims.Claim(r, uri)
	if isClaimed {
		return nil
	}
	state := other.GetState()
	// A run that is not on the cluster may yet be refused itself.
	if state.Stop != nil || state.GetAttempt().Outcome != "" || !state.IsSubmitted() {
		return retry.Mark(fmt.Errorf("for run %d, which has asked for the same output", state.Number))
	}
	return fault.New(fault.OutputInUse, "output: unfinished run %d will write %s", state.Number, state.GetAttempt().Report.OutputURI).
		WithHint("choose another output, or send the bundle again when that run has ended")
}

// createWorkDir journals the work directory, and then creates it.
func (s *submission) createWorkDir(ctx context.Context) error {
	if s.run.GetState().GetAttempt().WorkDir != "" {
		return nil
	}
	if err := s.run.updateAttempt(ctx, func(attempt *journal.Attempt) { attempt.WorkDir = s.plan.GetWorkDir() }); err != nil {
		return err
	}
	return s.conn.FS.Mkdirs(ctx, s.plan.GetWorkDir(), 0o700)
}

func (s *submission) UploadData(ctx context.Context) error {
	data, needsWorkDir := s.plan.GetData()
	if !needsWorkDir {
		return nil
	}
	if err := s.createWorkDir(ctx); err != nil {
		return err
	}
	return s.stager.UploadData(ctx, data)
}

func (s *submission) SubmitJob(ctx context.Context, job stage.Job) error {
	return s.launchJob(ctx, job, mainJob)
}

func (s *submission) RunSplitter(ctx context.Context, job stage.Job) (hadoop.JobRef, hadoop.Status, error) {
	if err := s.launchJob(ctx, job, splitterJob); err != nil {
		return hadoop.JobRef{}, hadoop.Status{}, err
	}
	s.permit.release()
	r := s.run
	ref := r.GetState().GetAttempt().Splitter.Ref
	// ctx ends when the run is stopped, and the job must then still be killed.
	status, err := r.WaitForJob(r.runner.group.ctx, s.conn, ref, func(status hadoop.Status) {
		r.SetWaitReason(ctx, fmt.Sprintf("for %s to compute the splits %s", ref.ID, r.GetRedactor().Redact(status.Diagnostics)))
	})
	if cluster.IsJobMissing(err) {
		err = retry.Mark(err) // the job changes nothing, so it is run again
	} else if err == nil {
		err = s.permit.acquire(ctx)
	}
	return ref, status, err
}
