package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

// GetReport implements hadoop.Scheduler.
func (s *Scheduler) GetReport(ctx context.Context, ref hadoop.JobRef) (hadoop.Report, error) {
	if ref.ID.IsApplication() {
		return hadoop.Report{}, nil // only MapReduce has counters and a history file
	}
	var record history
	app, err := s.getApplication(ctx, ref)
	switch {
	case errors.Is(err, errApplicationNotFound):
		record, err = s.readVerifiedHistory(ctx, ref)
	case err != nil:
	case app.state == stateFinished:
		record, err = s.readHistoryByID(ctx, ref.ID)
	case app.state > stateFinished && app.attempt > 0:
		record, err = s.readAbortedHistory(ctx, ref, app)
	}
	s.progress.Remove(ref.ID)
	err = errors.Join(err, record.detailsErr)

	report := hadoop.Report{Counters: record.counters}
	if record.failedAttempt != nil {
		report.Failure = &hadoop.TaskFailure{Attempt: record.failedAttempt.id, Diagnostics: strings.TrimSpace(record.failedAttempt.diagnostics)}
		err = errors.Join(err, s.addLogs(ctx, report.Failure, *record.failedAttempt))
	}
	if err != nil {
		return report, fmt.Errorf("get the report of %s: %w", ref.ID, err)
	}
	return report, nil
}

// readAbortedHistory returns the history of a job whose ApplicationMaster exited without unregistering.
func (s *Scheduler) readAbortedHistory(ctx context.Context, ref hadoop.JobRef, app application) (history, error) {
	// The job directory is read first: an exiting ApplicationMaster may still move its history file and delete it.
	counters, countersErr := s.readPartialCounters(ctx, ref)
	record, err := s.readFinalHistory(ctx, ref)
	if record.counters == nil {
		record.counters, err = counters, errors.Join(err, countersErr)
	}
	if app.state == stateFailed && !record.status.State.IsFinal() {
		record.failedAttempt = s.findFailedMaster(ctx, app)
	}
	return record, err
}

// findFailedMaster returns the last ApplicationMaster attempt, whose log has the cause. Only the REST API gives the
// node of an ApplicationMaster that never registered.
func (s *Scheduler) findFailedMaster(ctx context.Context, app application) *attempt {
	master := &attempt{id: fmt.Sprintf("appattempt_%d_%04d_%06d", app.id.epoch, app.id.serial, app.attempt), diagnostics: app.diagnostics}
	for _, root := range listRMWebURLs(s.Site) {
		var response struct{ AMContainerLogs string } // <node>/node/containerlogs/<container>/<user>
		if s.web.getJSON(ctx, root+"/ws/v1/cluster/apps/"+app.id.String(), "app", &response) != nil {
			continue
		}
		if logs, err := url.Parse(response.AMContainerLogs); err == nil {
			master.nodeAddress, master.container = logs.Host, path.Base(path.Dir(logs.Path))
		}
		break
	}
	return master
}

var containerIDPattern = regexp.MustCompile(`^container(_e?[0-9]+)+$`)

// addLogs fetches the log tails of failedAttempt from its node or, after log aggregation, from the history server. A
// job can forge its history, so only a node that the ResourceManager lists is contacted.
func (s *Scheduler) addLogs(ctx context.Context, failure *hadoop.TaskFailure, failedAttempt attempt) error {
	if !containerIDPattern.MatchString(failedAttempt.container) {
		return nil // the container never started
	}
	nodes, err := listRunningNodes(ctx, s.rm)
	if err != nil {
		return err
	}
	var roots []string
	// 512 bytes are reserved for the header and footer that the servers add.
	query := url.Values{"size": {fmt.Sprint(512 - hadoop.LogTailBytes)}}
	if i := slices.IndexFunc(nodes, func(n node) bool { return n.webAddress == failedAttempt.nodeAddress }); i >= 0 {
		roots = append(roots, getNodeScheme(s.Site)+nodes[i].webAddress+"/ws/v1/node")
		query.Set("nm.id", nodes[i].id)
	}
	if root := getHistoryServerURL(s.Site); root != "" {
		roots = append(roots, root)
	}

	var group errgroup.Group
	for name, into := range map[string]*string{"stderr": &failure.Stderr, "syslog": &failure.Syslog} {
		group.Go(func() error {
			var failures error
			for _, root := range roots {
				page, err := submitter.FetchLogTail(ctx, s.web, root+"/containerlogs/"+failedAttempt.container+"/"+name+"?"+query.Encode())
				if err == nil {
					*into = unwrapLog(page, name)
					return nil
				}
				failures = errors.Join(failures, err)
			}
			if errors.Is(failures, fs.ErrNotExist) {
				return nil // the log was never written, or has been deleted
			}
			return failures
		})
	}
	return group.Wait()
}

// unwrapLog strips the header and footer from page. A page without a header means that the server has no such log.
func unwrapLog(page, name string) string {
	_, log, _ := strings.Cut(page, "LogContents:\n")
	if end := strings.LastIndex(log, "End of LogType:"+name); end >= 0 {
		log = log[:end]
	}
	return log
}
