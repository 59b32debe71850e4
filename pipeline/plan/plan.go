// Package plan turns a bundle and a cluster's settings into an immutable description of one job.
// Nothing in it changes the cluster, so `jobdrop check` uses it too.
package plan

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Request is the input of Build.
type Request struct {
	Drop    *settings.Drop
	Cluster *hadoop.Cluster
	Copies  *store.Store

	Name        string
	LogicalTime time.Time
	Contents    journal.Contents
	Token       string // the attempt's
	WorkDir     string // the attempt's directory in HDFS
}

// Kind is the part of planning that depends on the kind of job.
type Kind interface {
	// BuildPlan completes draft, whose inputs and output are already resolved.
	BuildPlan(ctx context.Context, draft *Draft) error
}

// Plan is a completed Draft. Its methods return copies, so it never changes.
type Plan struct{ draft Draft }

// Build resolves the descriptor against the cluster's settings. It returns the plan and the kind that selectKind chose.
func Build[K Kind](ctx context.Context, request Request, selectKind func(*bundle.Job) K) (_ *Plan, kind K, _ error) {
	options := request.Drop.GetResolveOptions(request.Name, request.LogicalTime, request.Cluster.Site)
	options.OwnsFS = request.Cluster.FS.Owns
	job, err := collect.ResolveJob(request.Copies, request.Contents.Descriptor, options)
	if err != nil {
		return nil, kind, err
	}
	draft := Draft{Request: request, Job: job}
	draft.protectSecrets()
	if err := draft.addDescriptorName(submitter.CheckLaunchScriptText(job.Conf, job.Conf.Get("jobdrop.name"))); err != nil {
		return nil, kind, err
	}
	draft.resolveRemoteItems()
	for _, step := range []func() error{draft.resolveOutput, draft.resolveInputs, draft.checkBundleInput} {
		if err := step(); err != nil {
			return nil, kind, err
		}
	}
	kind = selectKind(job)
	if err := kind.BuildPlan(ctx, &draft); err != nil {
		return nil, kind, err
	}
	return &Plan{draft}, kind, nil
}

// GetDescriptorName returns the descriptor's file name, with which error messages start.
func (p *Plan) GetDescriptorName() string { return p.draft.Job.File }

// GetConf returns the job's properties.
func (p *Plan) GetConf() *conf.Conf { return p.draft.Job.Conf.Clone() }

// GetMain returns a driver's main class and arguments.
func (p *Plan) GetMain() (class string, args []string) {
	return p.draft.Job.Main, slices.Clone(p.draft.Job.Args)
}

// GetQueue returns the name of the job's queue.
func (p *Plan) GetQueue() string { return p.draft.Job.Conf.GetOr("mapreduce.job.queuename", "default") }

// GetToken returns Request.Token.
func (p *Plan) GetToken() string { return p.draft.Token }

// GetWorkDir returns Request.WorkDir.
func (p *Plan) GetWorkDir() string { return p.draft.WorkDir }

// HasJar reports whether the job has a jar.
func (p *Plan) HasJar() bool { return p.draft.Contents.Jar != nil }

// GetOutput returns the job's output paths. Path is empty if it has no output.
func (p *Plan) GetOutput() journal.Output { return p.draft.Output }

// GetOutputURI returns the qualified output, or "" if there is none or it is in the work directory only to be fetched.
func (p *Plan) GetOutputURI() string {
	if p.draft.Output.Path == "" || p.draft.IsOutputPrivate {
		return ""
	}
	return p.draft.Qualify(p.draft.Output.Path)
}

// GetWarnings returns the possible failures that the class files suggest.
func (p *Plan) GetWarnings() []string { return slices.Clone(p.draft.Analysis.Warnings) }

// Summary is the part of a plan that `jobdrop check` shows. Its JSON form is documented.
type Summary struct {
	Jar         *bundle.File      `json:"jar,omitempty"`
	Tmpjars     []bundle.File     `json:"tmpjars"`
	Tmpfiles    []bundle.File     `json:"tmpfiles,omitempty"`
	Tmparchives []bundle.File     `json:"tmparchives,omitempty"`
	Inputs      []string          `json:"inputs,omitempty"`
	Output      string            `json:"output,omitempty"`
	Inferred    map[string]string `json:"inferred,omitempty"` // keys whose values were read from the class files
	Conf        map[string]string `json:"conf"`               // under both generations' names, with secrets redacted
}

// Summarize returns the plan's files, paths and properties.
func (p *Plan) Summarize() Summary {
	d := &p.draft
	summary := Summary{
		Tmpjars: journal.ListFiles(d.Contents.Tmpjars...), Tmpfiles: journal.ListFiles(d.Contents.Tmpfiles...),
		Tmparchives: journal.ListFiles(d.Contents.Tmparchives...),
		Output:      p.GetOutputURI(), Inferred: maps.Clone(d.Analysis.Inferred), Conf: map[string]string{},
	}
	if p.HasJar() {
		summary.Jar = &journal.ListFiles(*d.Contents.Jar)[0]
	}
	for _, input := range d.Inputs {
		if name, isUploaded := strings.CutPrefix(input, d.getDataPath("")); isUploaded {
			summary.Inputs = append(summary.Inputs, "."+name)
		} else {
			summary.Inputs = append(summary.Inputs, d.Qualify(input))
		}
	}
	redactor, secretNames := newRedactor(d.Job), d.Job.Conf.ListSecretNames()
	for name := range d.Job.Conf.All() {
		value := redactor.Redact(d.Job.Conf.Get(name))
		if slices.Contains(secretNames, name) {
			value = redactedText
		}
		summary.Conf[name], summary.Conf[conf.GetDeprecatedName(name)] = value, value
	}
	return summary
}
