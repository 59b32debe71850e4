package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

type sample struct {
	duration time.Duration
	steps    map[settings.Step]time.Duration // of the daemon

	nameNodeCPU, daemonCPU time.Duration
}

// series holds the samples of one client in one case.
type series []sample

// collectInterleaved takes n samples from each sampler, round-robin, and starts each round with a different sampler.
func collectInterleaved(n int, samplers ...func() sample) []series {
	all := make([]series, len(samplers))
	for round := range scaleCount(n, *sampleFactor) {
		for offset := range samplers {
			side := (round + offset) % len(samplers)
			s := samplers[side]()
			if all[side] = append(all[side], s); *verbose {
				log.Printf("side %d: %s %v", side, formatMillis(s.duration), s.steps)
			}
		}
	}
	return all
}

func collectSamples(n int, side func() sample) series { return collectInterleaved(n, side)[0] }

func (s series) sortDurations() []time.Duration {
	times := make([]time.Duration, len(s))
	for i := range s {
		times[i] = s[i].duration
	}
	slices.Sort(times)
	return times
}

func (s series) computeMedian() time.Duration {
	times := s.sortDurations()
	return (times[(len(s)-1)/2] + times[len(s)/2]) / 2
}

func (s series) computeMeanOf(selectDuration func(sample) time.Duration) (mean time.Duration) {
	for _, item := range s {
		mean += selectDuration(item) / time.Duration(len(s))
	}
	return mean
}

func (s series) computeMean() time.Duration {
	return s.computeMeanOf(func(item sample) time.Duration { return item.duration })
}

// computeP95 uses the nearest-rank method, so for fewer than 20 samples it returns the maximum.
func (s series) computeP95() time.Duration {
	return s.sortDurations()[int(math.Ceil(0.95*float64(len(s))))-1]
}

func (s series) String() string {
	return fmt.Sprintf("%s / %s / %s", formatMillis(s.computeMedian()), formatMillis(s.computeMean()), formatMillis(s.computeP95()))
}

// formatStepMeans returns the formatted mean duration of each of reportedSteps.
func (s series) formatStepMeans() (cells []string) {
	for _, step := range reportedSteps {
		cells = append(cells, formatMillis(s.computeMeanOf(func(item sample) time.Duration { return item.steps[step] })))
	}
	return cells
}

var reportedSteps = []settings.Step{settings.StepAdmit, settings.StepCheck, settings.StepSplit, settings.StepStage, settings.StepSubmit}

// formatMillis formats d in milliseconds.
func formatMillis(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.1f", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.0f", d.Seconds()*1e3)
}

// report holds the table rows for one cluster.
type report struct {
	version                     string
	ratios, steps, measurements [][]string
}

// targetRatio is the required speedup on each Hadoop generation, of medians unless byMean is set.
type targetRatio struct {
	jobTracker, yarn float64
	byMean           bool
}

func (r *fixture) addComparison(title string, jobdropSamples, javaSamples series, g targetRatio) {
	target, statistic, statisticName := g.yarn, series.computeMedian, "medians"
	if r.cluster.Kind == sandbox.JobTracker {
		target = g.jobTracker
	}
	if g.byMean {
		statistic, statisticName = series.computeMean, "means"
	}
	ratio, result := float64(statistic(javaSamples))/float64(statistic(jobdropSamples)), "met"
	if ratio < target {
		result = "**missed**"
	}
	r.ratios = append(r.ratios, []string{
		title, fmt.Sprintf("%d, %d", len(jobdropSamples), len(javaSamples)), jobdropSamples.String(), javaSamples.String(),
		fmt.Sprintf("%.1fx (%s)", math.Floor(ratio*10)/10, statisticName), fmt.Sprintf("%gx, %s", target, result),
	})
}

func (r *report) addStepBreakdown(title string, s series) {
	r.steps = append(r.steps, append([]string{title, formatMillis(s.computeMean())}, s.formatStepMeans()...))
}

func (r *report) addMeasurement(title, format string, args ...any) {
	r.measurements = append(r.measurements, []string{title, fmt.Sprintf(format, args...)})
}

func (r *report) printTables(kind sandbox.Kind) {
	fmt.Printf("\n## %s, Hadoop %s\n\nTimes are in ms; three are median / mean / p95.\n", kind, r.version)
	printTable([]string{"Case", "Samples", "jobdrop", "Java", "Ratio", "Target"}, r.ratios)
	header := []string{"jobdrop's steps (means)", "Whole"}
	for _, step := range reportedSteps {
		header = append(header, string(step))
	}
	printTable(header, r.steps)
	printTable([]string{"Measure", "Result"}, r.measurements)
}

func printTable(header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}
