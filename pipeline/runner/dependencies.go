package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/pipeline/output"
	"github.com/jobdrop/jobdrop/pipeline/plan"
)

// nodeState says how far a run is, as the runs that read its output see it.
type nodeState int

const (
	nodeQueued   nodeState = iota // it may still wait for another run
	nodeStarted                   // it waits for no other run's output
	nodeReleased                  // it has ended, and the journal lists what it wrote
)

// dependencyNode is the paths that one run reads and writes.
type dependencyNode struct {
	resolveOnce sync.Once
	inputs      []string // absolute patterns
	output      string   // an absolute path, or ""
	replaces    bool

	// Guarded by dependencyGraph.mu.
	state   nodeState
	changed chan struct{} // closed when state changes; nil while nobody waits
}

// dependencyGraph orders the runs of all drops, so that none reads an output that another has yet to finish.
type dependencyGraph struct{ mu sync.Mutex }

func (g *dependencyGraph) setState(r *run, state nodeState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.node.setState(state)
}

func (n *dependencyNode) setState(state nodeState) {
	if n.state != state && n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
	n.state = state
}

// findWriter returns a run among peers that reader must wait for, and a channel that is closed when that may have changed.
// A reader waits for a later run only if that run does not depend on it, so no wait is circular.
func (g *dependencyGraph) findWriter(reader *run, peers []*run) (*run, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, writer := range peers {
		node := &writer.node
		if writer == reader || node.state == nodeReleased || !reader.node.readsOutputOf(node) {
			continue
		}
		if node.state == nodeStarted || writer.number < reader.number || !dependsOn(writer, reader, peers, map[*run]bool{}) {
			if node.changed == nil {
				node.changed = make(chan struct{})
			}
			reader.node.setState(nodeQueued)
			return writer, node.changed
		}
	}
	reader.node.setState(nodeStarted)
	return nil, nil
}

func (n *dependencyNode) readsOutputOf(writer *dependencyNode) bool {
	return writer.output != "" && hpath.AnyOverlapsDir(n.inputs, writer.output)
}

// dependsOn reports whether reader reads target's output, directly or through queued runs.
func dependsOn(reader, target *run, peers []*run, visited map[*run]bool) bool {
	visited[reader] = true
	return reader.node.readsOutputOf(&target.node) || slices.ContainsFunc(peers, func(peer *run) bool {
		return !visited[peer] && peer.node.state == nodeQueued && reader.node.readsOutputOf(&peer.node) && dependsOn(peer, target, peers, visited)
	})
}

// resolveNode fills in r.node from p or, if p is nil, from the descriptor of a run that may not have been planned yet.
func (r *run) resolveNode(fsys hadoop.FileSystem, p *plan.Plan) {
	r.node.resolveOnce.Do(func() {
		if p != nil {
			if r.node.inputs, r.node.replaces = p.ListClusterInputs(), p.GetOutput().IsReplacement(); p.GetOutputURI() != "" {
				r.node.output = p.GetOutput().Path
			}
			return
		}
		state, runner := r.GetState(), r.runner
		options := runner.Drop.GetResolveOptions(r.name, state.LogicalTime, runner.Site)
		if c := runner.Session.GetConnection(); c != nil {
			options.Site = c.Site
		}
		options.OwnsFS = fsys.Owns
		job, err := collect.ResolveJob(runner.Copies, state.Contents.Descriptor, options)
		if err != nil { // it will be rejected, unless it has been submitted already
			r.node.output = state.GetAttempt().Output.Path
			return
		}
		if r.node.replaces = job.ReplaceOutput; job.Output != "" {
			r.node.output = plan.ResolveClusterPath(job.Conf, runner.Drop.User, job.Output)
		}
		for _, ref := range job.Inputs {
			if ref.Location == bundle.OnCluster {
				r.node.inputs = append(r.node.inputs, plan.ResolveClusterPath(job.Conf, runner.Drop.User, ref.Path))
			}
		}
		sources, _ := split.ListSources(job.Conf, fsys) // its own plan reports an error
		for _, source := range sources {
			r.node.inputs = append(r.node.inputs, source.Pattern)
		}
	})
}

// listPeers returns the open runs of all drops whose cluster has fsys, with their nodes resolved.
func (r *run) listPeers(fsys hadoop.FileSystem) (peers []*run) {
	for _, other := range r.runner.group.runners {
		uri := other.Site.Get("fs.defaultFS")
		if c := other.Session.GetConnection(); c != nil {
			uri = c.FS.URI()
		}
		if _, isOwned := output.TrimOwnedURI(fsys, uri); other.Drop.Cluster.Name == r.runner.Drop.Cluster.Name || uri != "" && isOwned {
			peers = append(peers, other.listOpenRuns()...)
		}
	}
	for _, peer := range peers {
		peer.resolveNode(fsys, nil)
	}
	return peers
}

// waitForInputWriters returns once no unfinished run writes p's input. While it waits, the run holds no
// slot and no output, since the writer may need them. After a wait it holds one of the drop's slots again.
func (r *run) waitForInputWriters(ctx context.Context, fsys hadoop.FileSystem, p *plan.Plan, permit *stagingPermit) (hasWaited bool, err error) {
	graph := &r.runner.group.dependencies
	if r.resolveNode(fsys, p); len(r.node.inputs) == 0 {
		graph.setState(r, nodeStarted)
		return false, nil
	}
	for {
		writer, changed := graph.findWriter(r, r.listPeers(fsys))
		if writer == nil {
			break
		}
		hasWaited = true
		permit.release()
		r.releaseSlots()
		r.leaveBacklog()
		r.runner.group.claims.Release(r)
		r.SetWaitReason(ctx, describeInputWait(writer))
		select {
		case <-changed:
		case <-ctx.Done():
			return true, ctx.Err()
		}
		if err := checkWriterOutcome(writer.GetState(), writer.node.output, writer.node.replaces); err != nil {
			return true, err
		}
	}
	if !hasWaited {
		return false, nil
	}
	// It is queued again, so a writer that arrives while it waits for a slot is still waited for.
	graph.setState(r, nodeQueued)
	err = r.runner.runSlots.acquire(ctx, func() { r.SetWaitReason(ctx, r.runner.describeSlotWait()) })
	if err == nil {
		r.slots = append(r.slots, &r.runner.runSlots)
	}
	return true, err
}

func describeInputWait(writer *run) string {
	return fmt.Sprintf("for run %d, which writes the input %s", writer.number, writer.node.output)
}

// releaseOutput lets other runs write or read the run's output.
func (r *run) releaseOutput() {
	r.runner.group.claims.Release(r)
	r.runner.group.dependencies.setState(r, nodeReleased)
}

// checkWriterOutcome refuses an input whose awaited writer has ended without a result: what is there is incomplete or out of date.
func checkWriterOutcome(writer *journal.Run, outputPath string, replaces bool) error {
	isSuperseded := writer.Error != nil && writer.Error.Code == fault.BundleChanged
	if !writer.State.IsFinal() || writer.HasResult() || isSuperseded || writer.State == bundle.Rejected && !replaces {
		return nil
	}
	return fault.New(fault.BadInput, "input: run %d, which was to write %s, did not succeed: it is %s", writer.Number, outputPath, writer.State).
		WithHint("send this bundle again when that job has succeeded")
}

// findActiveReader returns a run whose job is reading outputPath, or nil. Tasks open their
// splits by path, so a swap would give that job a mixture of two results.
func (r *run) findActiveReader(fsys hadoop.FileSystem, outputPath string) *run {
	for _, peer := range r.listPeers(fsys) {
		if peer != r && hpath.AnyOverlapsDir(peer.node.inputs, outputPath) {
			if attempt := peer.GetState().GetAttempt(); attempt.Outcome == "" && (attempt.Job.IsSent() || attempt.Splitter.IsSent()) {
				return peer
			}
		}
	}
	return nil
}
