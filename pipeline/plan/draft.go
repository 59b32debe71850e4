package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/hadoop/jobclass"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// Draft is a plan under construction. Only Build and Kind.BuildPlan modify it.
type Draft struct {
	Request
	Job *bundle.Job

	Inputs          []string // absolute patterns of the input key
	Output          journal.Output
	IsOutputPrivate bool // the output is in WorkDir, only to be fetched
	Analysis        jobclass.Analysis
	// UsesStreamingJar is set if Contents.Jar is the cluster's Streaming jar and not the user's.
	UsesStreamingJar bool

	sources []string // Inputs and the patterns of MultipleInputs
}

// Qualify returns the URI of an absolute HDFS path.
func (d *Draft) Qualify(absolutePath string) string { return d.Cluster.FS.URI() + absolutePath }

// NewDescriptorError returns a bad_descriptor error whose message is the descriptor's name and predicate.
func (d *Draft) NewDescriptorError(predicate string) *fault.Error {
	return fault.New(fault.BadDescriptor, "%s %s", d.Job.File, predicate)
}

func (d *Draft) addDescriptorName(err *fault.Error) error {
	if err == nil {
		return nil
	}
	return fault.New(err.Code, "%s: %s", d.Job.File, err.Message).WithHint("%s", err.Hint)
}

// ResolveClusterPath makes an HDFS path absolute as Hadoop does, relative to user's home directory.
func ResolveClusterPath(properties *conf.Conf, user, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(hpath.GetHomeDir(properties, user), name)
}

func (d *Draft) resolvePath(name string) string {
	return ResolveClusterPath(d.Job.Conf, d.Cluster.User, name)
}

func (d *Draft) getDataPath(name string) string { return path.Join(d.WorkDir, "input", name) }

// ReplaceArg replaces each of the job's arguments that names oldPath with newPath, and reports whether there was one.
func (d *Draft) ReplaceArg(oldPath, newPath string) (found bool) {
	for index, arg := range d.Job.Args {
		if arg = strings.TrimPrefix(arg, d.Cluster.FS.URI()); path.Clean(arg) == oldPath || arg != "" && d.resolvePath(arg) == oldPath {
			d.Job.Args[index], found = newPath, true
		}
	}
	return found
}

// resolveRemoteItems replaces the HDFS paths in Contents, which were resolved before the cluster's settings were known.
func (d *Draft) resolveRemoteItems() {
	resolve := func(items []journal.Item, refs []bundle.Ref) (resolved []journal.Item) {
		var remoteItems []journal.Item
		for _, ref := range refs {
			if item := (journal.Item{Name: d.resolvePath(ref.Path), Link: ref.Link}); ref.Location == bundle.OnCluster && !slices.Contains(remoteItems, item) {
				remoteItems = append(remoteItems, item)
			}
		}
		for _, item := range items {
			if item.SHA256 != "" {
				resolved = append(resolved, item)
			} else if len(remoteItems) > 0 {
				resolved, remoteItems = append(resolved, remoteItems[0]), remoteItems[1:]
			}
		}
		return append(resolved, remoteItems...)
	}
	c, job := &d.Contents, d.Job
	c.Tmpjars, c.Tmpfiles, c.Tmparchives = resolve(c.Tmpjars, job.Tmpjars), resolve(c.Tmpfiles, job.Tmpfiles), resolve(c.Tmparchives, job.Tmparchives)
	if job.Jar != nil && job.Jar.Location == bundle.OnCluster {
		c.Jar = &journal.Item{Name: d.resolvePath(job.Jar.Path)}
	}
}

func (d *Draft) resolveOutput() error {
	switch {
	case d.Job.Output != "":
		d.Output.Path = d.resolvePath(d.Job.Output)
	case d.Job.ReplaceOutput:
		return d.NewDescriptorError("has replace_output but no output").WithHint("set output")
	case d.Job.Fetch != bundle.FetchNone:
		d.Output.Path, d.IsOutputPrivate = path.Join(d.WorkDir, "output"), true
	}
	d.Output.Written = d.Output.Path
	if d.Job.ReplaceOutput { // the job writes below a hidden sibling of the output
		d.Output.Staging = path.Join(path.Dir(d.Output.Path), "_jobdrop-"+d.Token)
		d.Output.Written = path.Join(d.Output.Staging, "new", "output")
	}
	return nil
}

func (d *Draft) resolveInputs() error {
	sources, err := split.ListSources(d.Job.Conf, d.Cluster.FS)
	if err != nil {
		return err
	}
	for _, ref := range d.Job.Inputs {
		if ref.Location == bundle.OnCluster {
			d.Inputs = append(d.Inputs, d.resolvePath(ref.Path))
			continue
		}
		var uploadedPaths []string
		for _, root := range d.Contents.Inputs[ref.Path] {
			d.Inputs = append(d.Inputs, hpath.QuotePattern(d.getDataPath(root)))
			uploadedPaths = append(uploadedPaths, d.getDataPath(root))
		}
		d.ReplaceArg(ref.Path, strings.Join(uploadedPaths, ","))
	}
	if len(d.Inputs) > 0 {
		uris := make([]string, len(d.Inputs))
		for index, input := range d.Inputs {
			uris[index] = d.Qualify(input)
		}
		d.Job.Conf.Set("mapreduce.input.fileinputformat.inputdir", hpath.JoinList(uris))
	}
	d.sources = slices.Clone(d.Inputs)
	for _, source := range sources {
		d.sources = append(d.sources, source.Pattern)
	}
	if !d.Job.ReplaceOutput {
		return nil
	}
	for _, pattern := range d.sources {
		if overlaps, err := hpath.OverlapsDir(pattern, d.Output.Path); err != nil {
			return err
		} else if overlaps {
			return fault.New(fault.Forbidden, "%s: replace_output would replace %s, which the input %s reads", d.Job.File, d.Output.Path, pattern).
				WithHint("write to another path")
		}
	}
	return nil
}

// GetJarFile returns the private copy of a jar. Its Path is empty if item is nil or in HDFS.
func (d *Draft) GetJarFile(item *journal.Item) jar.File {
	if item == nil || item.SHA256 == "" {
		return jar.File{}
	}
	return jar.File{Name: item.Name, Path: d.Copies.GetPath(item.SHA256)}
}

// OpenClasspath opens jobJar, which may be nil, and the libraries. The target notes whether any of them is in HDFS and so cannot be read.
func (d *Draft) OpenClasspath(jobJar *journal.Item) (*jar.Classpath, jobclass.Target) {
	target := jobclass.Target{
		Generation: d.Cluster.Generation, JavaVersion: d.Drop.Cluster.JavaVersion, HasUnreadableJars: jobJar != nil && jobJar.SHA256 == "",
	}
	var libraries []jar.File
	for _, item := range d.Contents.Tmpjars {
		if file := d.GetJarFile(&item); file.Path != "" {
			libraries = append(libraries, file)
		} else {
			target.HasUnreadableJars = true
		}
	}
	return jar.NewClasspath(d.GetJarFile(jobJar), libraries...), target
}
