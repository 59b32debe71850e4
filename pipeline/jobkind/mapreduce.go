package jobkind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/jobclass"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/pipeline/cluster"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
	"github.com/jobdrop/jobdrop/pipeline/stage"
)

// mapReduceJob is a job whose descriptor names its Java classes.
type mapReduceJob struct{ job *bundle.Job }

// getRoles returns the classes that the short keys of job name.
func getRoles(job *bundle.Job) jobclass.Roles {
	return jobclass.Roles{
		Mapper: job.Mapper, Combiner: job.Combiner, Reducer: job.Reducer,
		Partitioner: job.Partitioner, InputFormat: job.InputFormat, OutputFormat: job.OutputFormat,
	}
}

func (mapReduceJob) GetName() string { return "classes" }

func (mapReduceJob) ListCommandPaths() []string { return nil }

func (k mapReduceJob) ListOwnClasses() []string {
	return jobclass.ListRequiredClasses(k.job.Conf, getRoles(k.job))
}

func (mapReduceJob) CollectFiles(ctx context.Context, collector *collect.Collector) error {
	return collector.CollectJobFiles(ctx, collect.Rules{DefaultToOnlyJar: true})
}

// classKeys are Hadoop's own properties for what a job runs. With none of them, it would only copy its input.
var classKeys = []string{
	"mapreduce.job.map.class", "mapreduce.job.reduce.class", "mapreduce.job.inputformat.class", "mapreduce.job.outputformat.class",
	"mapred.mapper.class", "mapred.reducer.class", "mapred.input.format.class", "mapred.output.format.class", "mapred.map.runner.class",
}

func (mapReduceJob) BuildPlan(_ context.Context, draft *plan.Draft) error {
	roles := getRoles(draft.Job)
	if roles == (jobclass.Roles{}) && !slices.ContainsFunc(classKeys, draft.Job.Conf.Has) {
		return draft.NewDescriptorError("names nothing to run").WithHint("set mapper, map_command or main")
	}
	return configureClasses(draft, roles)
}

// configureClasses checks the job's classes and sets their properties, and checks the paths that its formats require.
func configureClasses(draft *plan.Draft, roles jobclass.Roles) (err error) {
	job := draft.Job
	if draft.Output.Path != "" {
		job.Conf.Set("mapreduce.output.fileoutputformat.outputdir", draft.Qualify(draft.Output.Written))
	}
	classpath, target := draft.OpenClasspath(draft.Contents.Jar)
	defer classpath.Close()
	if draft.Analysis, err = jobclass.Configure(job.Conf, roles, classpath, target); err != nil {
		return err
	}
	draft.Output.Optional = !draft.Analysis.FileOutput && job.Fetch == bundle.FetchNone
	isBinary := job.Conf.Bool("mapreduce.output.fileoutputformat.compress", false) ||
		strings.Contains(job.Conf.Get("mapreduce.job.outputformat.class")+job.Conf.Get("mapred.output.format.class"), "SequenceFile")
	switch {
	case draft.Analysis.FileInput && len(draft.Inputs) == 0:
		return draft.NewDescriptorError("has no input").WithHint("set input to paths in HDFS, or to ./ files of the bundle")
	case draft.Analysis.FileOutput && draft.Output.Path == "":
		return draft.NewDescriptorError("has no output").WithHint("set output to a new directory in HDFS, or set fetch_output")
	case job.Fetch == bundle.FetchText && isBinary:
		return draft.NewDescriptorError(`has fetch_output = "text", but its output is compressed or binary`).WithHint("set fetch_output = true")
	}
	return nil
}

func (mapReduceJob) PreviewSplits(ctx context.Context, p *plan.Plan) ([]split.Split, string, error) {
	if p.HasData() {
		return nil, "the splits are computed once the run has uploaded the bundle's data", p.CheckClusterInput(ctx)
	}
	splits, err := p.ComputeSplits(ctx)
	if errors.Is(err, split.ErrNeedsJava) {
		return nil, "a job in the cluster computes the splits: " + err.Error(), p.CheckClusterInput(ctx)
	} else if err != nil {
		return nil, "", err
	}
	return slices.Collect(splits.All()), "", nil
}

func (mapReduceJob) Stage(ctx context.Context, c *cluster.Connection, p *plan.Plan, attempt Attempt, submitter Submitter) error {
	job, needsJava := stage.Job{Conf: p.GetConf()}, false
	err := submitter.RunPreflightChecks(ctx, func(ctx context.Context) error {
		if err := submitter.UploadData(ctx); err != nil {
			return err
		}
		start := time.Now()
		splits, err := p.ComputeSplits(ctx)
		if needsJava = errors.Is(err, split.ErrNeedsJava); needsJava {
			return p.CheckClusterInput(ctx)
		} else if err != nil {
			return err
		}
		attempt.ObserveStep(settings.StepSplit, start)
		job.Splits, job.MapCount = splits.Files, splits.Len()
		job.Conf.Set("mapreduce.input.fileinputformat.numinputfiles", strconv.Itoa(splits.InputFiles))
		return nil
	})
	if err == nil && needsJava {
		if job, err = computeSplitsInCluster(ctx, c, p, attempt, submitter); err == nil {
			// The output may have appeared while the splitter job ran.
			err = submitter.RunPreflightChecks(ctx, func(context.Context) error { return nil })
		}
	}
	if err != nil {
		return err
	}
	return submitter.SubmitJob(ctx, job)
}

func (mapReduceJob) ReadProgress(_ context.Context, _ *cluster.Connection, _ Attempt, status hadoop.Status) Progress {
	return Progress{Fractions: getFractions(status)}
}

func (mapReduceJob) ReadOutcome(ctx context.Context, c *cluster.Connection, attempt Attempt, end JobEnd) (Outcome, error) {
	if end.MissingErr != nil {
		return Outcome{State: bundle.Unknown, Error: end.MissingErr}, nil //nolint:nilerr // it is the outcome
	}
	start := time.Now()
	report, notice := fetchReport(ctx, c, attempt, end.Ref, end.Status.State)
	attempt.ObserveStep(settings.StepReport, start)
	outcome := Outcome{State: finalStates[end.Status.State], Counters: report.Counters, Notice: notice}
	switch redactor := attempt.GetRedactor(); outcome.State {
	case bundle.Failed:
		outcome.Error, outcome.Failure = fault.New(fault.JobFailed, "%s", redactor.RedactJobText(findRootCause(end.Status, report))), renderFailure(redactor, report)
		if report.Failure != nil {
			outcome.Error = outcome.Error.WithHint("see failure in the receipt for the stack trace and the task's logs")
		}
	case bundle.Killed:
		outcome.Error = cmp.Or(attempt.GetState().Stop, newKilledOnClusterError(end.Status))
	}
	return outcome, ctx.Err()
}
