package jobkind

import (
	"context"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/hadoop/jobclass"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// driverJob is a main class that runs in the cluster and submits its own jobs.
type driverJob struct{ mapReduceJob }

func (driverJob) GetName() string { return "driver" }

func (k driverJob) ListOwnClasses() []string {
	if k.job.Main != "" {
		return []string{k.job.Main}
	}
	return k.mapReduceJob.ListOwnClasses()
}

func (k driverJob) CollectFiles(ctx context.Context, collector *collect.Collector) error {
	// Without the key main, the manifest of the job jar names the class.
	return collector.CollectJobFiles(ctx, collect.Rules{DefaultToOnlyJar: true, RequireJar: k.job.Main == ""})
}

func (driverJob) BuildPlan(_ context.Context, draft *plan.Draft) (err error) {
	job := draft.Job
	switch {
	case draft.IsOutputPrivate:
		return draft.NewDescriptorError("has fetch_output but no output").WithHint("set output to the path that the driver writes")
	case job.ReplaceOutput && !draft.ReplaceArg(draft.Output.Path, draft.Output.Written):
		return draft.NewDescriptorError("has replace_output, but none of args is the output").WithHint("pass the output to the driver as an argument of its own")
	case job.Main == "":
		if job.Main, err = readManifestMain(draft); err != nil {
			return err
		}
		draft.Analysis.Inferred = map[string]string{"main": job.Main}
	}
	classpath, target := draft.OpenClasspath(draft.Contents.Jar)
	defer classpath.Close()
	return jobclass.CheckMain(job.Main, classpath, target)
}

func readManifestMain(draft *plan.Draft) (string, error) {
	if file := draft.GetJarFile(draft.Contents.Jar); file.Path != "" {
		opened, err := jar.Open(file.Name, file.Path)
		if err != nil {
			return "", err
		}
		defer opened.Close()
		if class := opened.ReadMainClass(); class != "" {
			return class, nil
		}
	}
	return "", draft.NewDescriptorError("has args but no main, and no manifest names one").WithHint("set main to the driver's class")
}

func (driverJob) PreviewSplits(ctx context.Context, p *plan.Plan) ([]split.Split, string, error) {
	return nil, "the driver runs in the cluster and makes its own splits", p.CheckClusterInput(ctx)
}

func (driverJob) Stage(ctx context.Context, c *cluster.Connection, p *plan.Plan, _ Attempt, submitter Submitter) error {
	if err := submitter.AcquireDriverSlot(ctx); err != nil {
		return err
	}
	err := submitter.RunPreflightChecks(ctx, func(ctx context.Context) error {
		if err := p.CheckClusterInput(ctx); err != nil {
			return err
		}
		return submitter.UploadData(ctx)
	})
	if err != nil {
		return err
	}
	class, args := p.GetMain()
	job, err := launcher.NewDriverJob(p.GetConf(), launcher.DriverSpec{
		Generation: c.Generation, WorkDir: p.GetWorkDir(), JarLink: getJarLink(p), Token: p.GetToken(), Main: class, Args: args,
	})
	if err != nil {
		return err
	}
	return submitter.SubmitJob(ctx, newLauncherJob(job, true))
}

// ReadProgress reports the progress of the driver's latest job.
func (driverJob) ReadProgress(ctx context.Context, c *cluster.Connection, attempt Attempt, _ hadoop.Status) Progress {
	children, err := driverTracker{c, attempt}.listChildren(ctx, attempt.GetState().GetAttempt().Job.Ref)
	if err != nil || len(children) == 0 {
		return Progress{Fractions: &bundle.Progress{}}
	}
	return Progress{Fractions: getFractions(children[len(children)-1].status), Driver: &bundle.Driver{Jobs: renderChildren(children)}}
}

// ReadOutcome waits for the jobs of a driver whose launcher job has ended.
func (driverJob) ReadOutcome(ctx context.Context, c *cluster.Connection, attempt Attempt, end JobEnd) (Outcome, error) {
	evidence, err := driverTracker{c, attempt}.collectEvidence(ctx, end)
	if err != nil {
		return Outcome{}, err
	}
	redactor := attempt.GetRedactor()
	state, cause, failedReport := evidence.decideOutcome(redactor.RedactJobText)
	outcome := Outcome{
		State: state, Error: cause, Notice: evidence.notice, Failure: renderFailure(redactor, failedReport),
		Driver: &bundle.Driver{Output: evidence.result.Output, Jobs: renderChildren(evidence.children)},
	}
	if evidence.result.Exited {
		outcome.Driver.ExitCode = &evidence.result.ExitCode
	}
	if count := len(evidence.children); count > 0 {
		outcome.Counters = evidence.children[count-1].report.Counters
	}
	return outcome, nil
}
