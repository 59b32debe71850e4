package yarn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const applicationType = "MAPREDUCE"

// appID is an ApplicationId: the time at which a ResourceManager became active, and a serial number.
type appID struct{ epoch, serial int64 }

func parseJobID(id hadoop.JobID) (appID, error) {
	id = hadoop.JobID(strings.Replace(string(id), "application_", "job_", 1))
	var app appID
	if _, err := fmt.Sscanf(string(id), "job_%d_%d", &app.epoch, &app.serial); err != nil || app.toJobID() != id {
		return appID{}, fmt.Errorf("%q is not a job id", id)
	}
	return app, nil
}

func readAppID(m pb.Reader) appID { return appID{serial: m.Int(1), epoch: m.Int(2)} }

func (id appID) encode() pb.Builder { return pb.New().Int(1, id.serial).Int(2, id.epoch) }

func (id appID) toJobID() hadoop.JobID {
	return hadoop.JobID(fmt.Sprintf("job_%d_%04d", id.epoch, id.serial))
}

func (id appID) String() string { return fmt.Sprintf("application_%d_%04d", id.epoch, id.serial) }

type appState int64

const (
	stateNew appState = iota + 1
	stateNewSaving
	stateSubmitted
	stateAccepted
	stateRunning
	stateFinished // the ApplicationMaster has unregistered, with any outcome
	stateFailed
	stateKilled
)

// The values of FinalApplicationStatus, with which an ApplicationMaster unregisters.
const (
	finalSucceeded = 1
	finalKilled    = 3
)

// application is the ResourceManager's report on a job.
type application struct {
	id          appID
	user, name  string
	state       appState
	finalStatus int64
	attempt     int64 // 0 or less before the first attempt
	progress    float32
	started     time.Time
	finished    time.Time
	trackingURL string
	unmanaged   bool // if set, the submitter has chosen trackingURL
	diagnostics string
	tags        []string
}

func readApplication(m pb.Reader) application {
	app := application{
		id:          readAppID(m.Message(1)),
		user:        m.String(2),
		name:        m.String(4),
		state:       appState(m.Int(8)),
		trackingURL: m.String(9),
		diagnostics: m.String(10),
		started:     time.UnixMilli(m.Int(11)),
		finished:    time.UnixMilli(m.Int(12)),
		finalStatus: m.Int(13),
		attempt:     m.Message(16).Int(2),
		progress:    m.Float(17),
		unmanaged:   m.Bool(22),
	}
	for tag := range m.Repeated(20) {
		app.tags = append(app.tags, tag.String())
	}
	return app
}

func (app application) getJobState() hadoop.State {
	switch {
	case app.state <= stateAccepted:
		return hadoop.Pending
	case app.state == stateRunning:
		return hadoop.Running
	case app.state == stateFinished && app.finalStatus == finalSucceeded:
		return hadoop.Succeeded
	case app.state == stateKilled, app.state == stateFinished && app.finalStatus == finalKilled:
		return hadoop.Killed
	}
	return hadoop.Failed
}

// formatTag returns the application tag that contains ref.Token.
func formatTag(ref hadoop.JobRef) string {
	if ref.Child {
		return formatChildTag(ref.Token)
	}
	return "jobdrop-run-" + ref.Token
}

func formatChildTag(token string) string { return "jobdrop-parent-" + token }

// errApplicationNotFound means that the ResourceManager has no application with the id and token of a JobRef.
var errApplicationNotFound = errors.New("the ResourceManager has no record of the job")

// errIDReused is errApplicationNotFound for an id that belongs to another job.
var errIDReused = fmt.Errorf("%w: another job has its id", errApplicationNotFound)

// getApplication returns the application with ref.ID, or errIDReused if its user or tag does not match ref.
func (s *Scheduler) getApplication(ctx context.Context, ref hadoop.JobRef) (application, error) {
	app, err := s.getApplicationByID(ctx, ref.ID)
	isMatch := app.user == s.User && slices.Contains(app.tags, formatTag(ref))
	if ref.Submitter != "" {
		isMatch = app.user == ref.Submitter // recorded in the driver's JVM, so it needs no tag
	}
	if err == nil && !isMatch {
		return application{}, errIDReused
	}
	return app, err
}

func (s *Scheduler) getApplicationByID(ctx context.Context, job hadoop.JobID) (application, error) {
	id, err := parseJobID(job)
	if err != nil {
		return application{}, err
	}
	reply, err := s.call(ctx, "getApplicationReport", pb.New().Message(1, id.encode()))
	if hadoop.IsException(err, "ApplicationNotFoundException") {
		return application{}, errApplicationNotFound
	}
	if err != nil {
		return application{}, err
	}
	app := readApplication(reply.Message(1))
	return app, reply.Err()
}

// newUserJobsFilter returns a filter for the user's MapReduce jobs. The scope OWN is unusable: under Kerberos it
// compares a full principal with a short name.
func (s *Scheduler) newUserJobsFilter() pb.Builder {
	return pb.New().String(1, applicationType).String(3, s.User)
}

func addStateRange(filter pb.Builder, first, last appState) pb.Builder {
	for state := first; state <= last; state++ {
		filter = filter.Int(2, int64(state))
	}
	return filter
}

func (s *Scheduler) listApplications(ctx context.Context, filter pb.Builder) ([]application, error) {
	reply, err := s.call(ctx, "getApplications", filter)
	if err != nil {
		return nil, err
	}
	var apps []application
	for report := range reply.Repeated(1) {
		apps = append(apps, readApplication(report.Message()))
	}
	return apps, reply.Err()
}

// node is a running NodeManager.
type node struct {
	id         string // host:port of its RPC server
	webAddress string // host:port
	memoryMB   int64
}

func listRunningNodes(ctx context.Context, rm rpcClient) ([]node, error) {
	const running = 2
	reply, err := rm.Call(ctx, "getClusterNodes", pb.New().Int(1, running))
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	var nodes []node
	for report := range reply.Repeated(1) {
		m := report.Message()
		id := fmt.Sprintf("%s:%d", m.Message(1).String(1), m.Message(1).Int(2))
		nodes = append(nodes, node{id: id, webAddress: m.String(2), memoryMB: m.Message(5).Int(1)})
	}
	return nodes, reply.Err()
}
