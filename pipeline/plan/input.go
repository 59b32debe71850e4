package plan

import (
	"context"
	"path"
	"slices"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// ListClusterInputs returns the input patterns that are not uploaded from the bundle.
func (p *Plan) ListClusterInputs() []string {
	dataRoot := hpath.QuotePattern(p.draft.getDataPath(""))
	return slices.DeleteFunc(slices.Clone(p.draft.sources), func(pattern string) bool { return hpath.IsWithin(pattern, dataRoot) })
}

// CheckClusterInput refuses missing or empty input in HDFS. ComputeSplits does so too.
func (p *Plan) CheckClusterInput(ctx context.Context) error {
	if p.draft.Job.AllowEmptyInput {
		return nil
	}
	return split.CheckInput(ctx, p.draft.Cluster.FS, p.draft.Cluster.Generation, p.ListClusterInputs())
}

// ComputeSplits computes the input splits. The error matches split.ErrNeedsJava if only the cluster can compute them.
func (p *Plan) ComputeSplits(ctx context.Context) (*split.Plan, error) {
	d := &p.draft
	if d.Analysis.NeedsJava != "" {
		return nil, needsJavaError(d.Analysis.NeedsJava)
	}
	return split.Compute(ctx, split.Request{
		FS: d.Cluster.FS, Generation: d.Cluster.Generation, Conf: d.Job.Conf, Inputs: d.Inputs, Rules: d.Analysis.Rules,
		RequireFiles: !d.Job.AllowEmptyInput, FindServiceCodecs: d.findServiceCodecs,
	})
}

// needsJavaError is split.ErrNeedsJava with the reason as its text.
type needsJavaError string

func (e needsJavaError) Error() string { return string(e) }
func (needsJavaError) Unwrap() error   { return split.ErrNeedsJava }

func (d *Draft) findServiceCodecs() (classes []string, isComplete bool, err error) {
	jobJar := d.Contents.Jar
	if d.UsesStreamingJar { // it registers no codec, so it does not matter if it is in HDFS
		jobJar = nil
	}
	classpath, target := d.OpenClasspath(jobJar)
	defer classpath.Close()
	classes, err = classpath.ListProviders("org.apache.hadoop.io.compress.CompressionCodec")
	return classes, !target.HasUnreadableJars, err
}

// Data is what the work directory must hold before the job's splits are computed.
type Data struct {
	Digests   map[string]string // of the ./ input files, by path in HDFS
	EmptyDirs []string          // the ./ inputs that have no file
}

// GetData returns the bundle's ./ inputs, and whether the job needs the work directory for them or for its output.
func (p *Plan) GetData() (data Data, needsWorkDir bool) {
	d := &p.draft
	data.Digests = map[string]string{}
	for _, item := range d.Contents.Data {
		data.Digests[d.getDataPath(item.Name)] = item.SHA256
	}
	hasVisibleFile := indexDataPaths(d.Contents.Data)
	for _, roots := range d.Contents.Inputs {
		for _, root := range roots {
			if _, exists := hasVisibleFile[root]; !exists {
				data.EmptyDirs = append(data.EmptyDirs, d.getDataPath(root))
			}
		}
	}
	return data, len(d.Contents.Inputs) > 0 || p.HasData() || d.IsOutputPrivate
}

// HasData reports whether the bundle has ./ input files.
func (p *Plan) HasData() bool { return len(p.draft.Contents.Data) > 0 }

// indexDataPaths returns every path in data and every ancestor of one. The value is true if a job that is given that path reads a file.
func indexDataPaths(data []journal.Item) map[string]bool {
	hasVisibleFile := map[string]bool{}
	for _, item := range data {
		for name, isVisible := item.Name, true; ; name = path.Dir(name) {
			if hasVisibleFile[name] = hasVisibleFile[name] || isVisible; name == path.Dir(name) {
				break
			}
			isVisible = isVisible && !hpath.HasHiddenName(path.Base(name))
		}
	}
	return hasVisibleFile
}

// checkBundleInput refuses a ./ input with no files.
func (d *Draft) checkBundleInput() error {
	hasVisibleFile := indexDataPaths(d.Contents.Data)
	for _, ref := range d.Job.Inputs {
		isEmpty := !slices.ContainsFunc(d.Contents.Inputs[ref.Path], func(root string) bool { return hasVisibleFile[root] })
		if ref.Location != bundle.OnCluster && isEmpty && !d.Job.AllowEmptyInput {
			return split.NewEmptyInputFault("./" + ref.Path)
		}
	}
	return nil
}
