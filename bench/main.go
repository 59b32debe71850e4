// Command bench compares the jobdrop binary with Hadoop's own client on private sandboxes, and prints Markdown
// tables. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
)

// section is one benchmark. Sections with the same group share a cluster.
type section struct {
	name  string
	group clusterGroup
	run   func(*fixture)
}

type clusterGroup string

const (
	groupCompared clusterGroup = "compared"
	groupAlone    clusterGroup = "alone"
	groupRunning  clusterGroup = "running" // the only group with workers
)

// A master with no workers retains every job, so the sections that load it most come last.
var sections = []section{
	{"small", groupCompared, compareSmall},
	{"libraries", groupCompared, compareLibraries},
	{"burst", groupCompared, compareBurst},
	{"files", groupCompared, compareFiles},
	{"network", groupAlone, measureNetwork},
	{"forms", groupAlone, measureFormats},
	{"idle", groupAlone, measureIdle},
	{"backlog", groupAlone, measureBacklog},
	{"large", groupAlone, measureLarge},
	{"running", groupRunning, measureRunning},
}

var (
	clusterKinds = flag.String("kinds", "jobtracker,yarn", "the clusters to run on")
	sectionNames = flag.String("sections", "small,libraries,burst,files", "the sections to run; also network, forms, idle, backlog, large and running, or all")
	sampleFactor = flag.Float64("effort", 1, "multiplies the numbers of samples")
	sizeFactor   = flag.Float64("size", 1, "multiplies the numbers of files, bundles and splits, for a quick test run")
	binaryPath   = flag.String("jobdrop", "bin/jobdrop", "the binary to time")
	keepDir      = flag.String("keep", "", "a new working directory, which is kept with its logs")
	verbose      = flag.Bool("v", false, "log every sample")
)

func scaleCount(n int, factor float64) int { return max(1, int(float64(n)*factor)) }

// abortOnError aborts the section if err is not nil, because later measurements would be unreliable.
func abortOnError(err error) {
	if err != nil {
		panic(abortError{err})
	}
}

type abortError struct{ error }

func valueOrAbort[T any](value T, err error) T {
	abortOnError(err)
	return value
}

func runSection(name string, action func()) (ok bool) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abortError:
			log.Printf("%s failed: %v", name, cause)
		default:
			panic(cause)
		}
	}()
	startTime := time.Now()
	action()
	log.Printf("%s took %s", name, time.Since(startTime).Round(time.Second))
	return true
}

func main() {
	flag.Parse()
	if !runBenchmarks() {
		os.Exit(1)
	}
}

func runBenchmarks() (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	selected := sections
	if *sectionNames != "all" {
		names := strings.Split(*sectionNames, ",")
		selected = slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !slices.Contains(names, s.name) })
		if len(selected) != len(names) {
			log.Printf("%q names an unknown section; see -help", *sectionNames)
			return false
		}
	}
	dir := *keepDir
	if dir == "" {
		dir = valueOrAbort(os.MkdirTemp("", "jobdrop-bench-"))
		defer os.RemoveAll(dir)
	}
	ok = true
	for name := range strings.SplitSeq(*clusterKinds, ",") {
		kind, results := sandbox.Kind(name), new(report)
		for _, group := range []clusterGroup{groupCompared, groupAlone, groupRunning} {
			groupSections := slices.DeleteFunc(slices.Clone(selected), func(s section) bool { return s.group != group })
			if len(groupSections) == 0 || ctx.Err() != nil {
				continue
			}
			ok = runSection(fmt.Sprint(kind, " (", group, ")"), func() {
				r := &fixture{ctx: ctx, dir: valueOrAbort(filepath.Abs(filepath.Join(dir, name+"-"+string(group)))), report: results}
				defer r.close()
				r.start(kind, group)
				for _, s := range groupSections {
					ok = runSection(s.name, func() { s.run(r) }) && ok
				}
			}) && ok
		}
		results.printTables(kind)
	}
	return ok && ctx.Err() == nil
}
