package monitor

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/journal"
)

// maxPageRows is the row limit of each journal query for the status page.
const maxPageRows = 25

// overview is the response of /overview.json, which the status page renders.
type overview struct {
	Host      string        `json:"host"`
	Version   string        `json:"version"`
	Now       time.Time     `json:"now"`
	Clusters  []clusterView `json:"clusters"`
	Drops     []dropView    `json:"drops"`
	Active    []Entry       `json:"active"`
	Failures  []Entry       `json:"failures"`
	Successes []Entry       `json:"successes"`

	StorageFailures []*fault.Error `json:"storage_failures,omitempty"`
}

type clusterView struct {
	Name string `json:"name"`
	clusterContact
}

type dropView struct {
	Dir    string               `json:"dir"`
	Counts map[bundle.State]int `json:"counts"`
}

func getHostname() string {
	name, _ := os.Hostname()
	return name
}

func (s *Site) buildOverview(ctx context.Context, drop string) (*overview, error) {
	drops, err := s.listDrops(ctx)
	if err != nil {
		return nil, err
	}
	view := &overview{Host: getHostname(), Version: s.Metrics.version, Now: time.Now(), Clusters: s.listClusters(), Drops: drops}
	for _, list := range []struct {
		entries *[]Entry
		states  []bundle.State
	}{
		// Active states take two queries, so that a long queue does not displace the running jobs.
		{&view.Active, []bundle.State{bundle.Running, bundle.Submitted}},
		{&view.Active, []bundle.State{bundle.Queued, bundle.Waiting}},
		{&view.Failures, []bundle.State{bundle.Failed, bundle.Killed, bundle.Rejected, bundle.Unknown}},
		{&view.Successes, []bundle.State{bundle.Succeeded}},
	} {
		entries, err := ListEntries(ctx, s.Journal, journal.Filter{Drop: drop, States: list.states, Limit: maxPageRows})
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			// The page has no authentication, and only a job's sender may read its output.
			entry.Failure, entry.Driver, entry.Files, entry.Tmpjars = nil, nil, nil, nil
			*list.entries = append(*list.entries, entry)
		}
	}
	return view, nil
}

func (s *Site) listClusters() (views []clusterView) {
	contacts := s.Metrics.getLatestContacts()
	for _, drop := range s.Drops {
		view := clusterView{drop.Cluster.Name, contacts[drop.Cluster.Name]}
		if !slices.Contains(views, view) {
			views = append(views, view)
		}
	}
	return views
}

func (s *Site) listDrops(ctx context.Context) (views []dropView, _ error) {
	counts, err := s.Journal.CountByState(ctx)
	if err != nil {
		return nil, err
	}
	for _, drop := range s.Drops {
		view := dropView{Dir: drop.Dir, Counts: map[bundle.State]int{}}
		for _, count := range counts {
			if count.Drop == drop.Dir {
				view.Counts[count.State] = count.Count
			}
		}
		views = append(views, view)
	}
	return views, nil
}
