package fake_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
)

func connectWithFault(t *testing.T, fault fake.Fault) (*fake.Cluster, *hadoop.Cluster, *fake.Injection) {
	t.Helper()
	cluster := fake.NewCluster(hadoop.Hadoop3)
	connection, err := cluster.Connect(t.Context(), "etl")
	if err != nil {
		t.Fatal(err)
	}
	return cluster, connection, cluster.Inject(fault)
}

func TestAfterDecidesWhetherAFailedCallTakesEffect(t *testing.T) {
	for _, after := range []bool{false, true} {
		cluster, connection, _ := connectWithFault(t, fake.Fault{After: after, Err: hadoop.ErrQuota})
		err := connection.FS.Mkdirs(t.Context(), "/tmp/dir", 0o755)
		if created := cluster.ReadTree("/tmp/dir") != nil; !errors.Is(err, hadoop.ErrQuota) || created != after {
			t.Errorf("with After = %t, Mkdirs returned %v and created the directory: %t", after, err, created)
		}
	}
}

func TestFaultSelectsCallsUpToItsLimit(t *testing.T) {
	_, connection, injection := connectWithFault(t, fake.Fault{Method: "Mkdirs", PathPart: "selected", Limit: 1, Err: hadoop.ErrQuota})
	err := errors.Join(connection.FS.Remove(t.Context(), "/tmp/selected"), connection.FS.Mkdirs(t.Context(), "/tmp/other", 0o755))
	if err != nil {
		t.Errorf("calls with another method or path returned %v", err)
	}
	for index, expected := range []error{hadoop.ErrQuota, nil} {
		if err := connection.FS.Mkdirs(t.Context(), "/tmp/selected", 0o755); !errors.Is(err, expected) || injection.CountHits() != 1 {
			t.Errorf("call %d returned %v after %d hits, expected %v after 1", index, err, injection.CountHits(), expected)
		}
	}
}

func TestDelayAndBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, connection, injection := connectWithFault(t, fake.Fault{Delay: time.Minute, Block: true})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := connection.FS.Stat(ctx, "/"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a blocked Stat returned %v, expected %v", err, context.DeadlineExceeded)
		}
		startTime := time.Now()
		time.AfterFunc(time.Second, injection.Remove)
		if _, err := connection.FS.Stat(t.Context(), "/"); err != nil || time.Since(startTime) != time.Minute {
			t.Errorf("a released Stat returned %v after %s, expected nil after 1m", err, time.Since(startTime))
		}
	})
}

func TestRestartedMasterReusesIDsOnRequest(t *testing.T) {
	for _, reuseIDs := range []bool{false, true} {
		cluster, connection, _ := connectWithFault(t, fake.Fault{})
		first, firstErr := connection.Scheduler.NewJobID(t.Context())
		cluster.RestartMaster(reuseIDs)
		second, secondErr := connection.Scheduler.NewJobID(t.Context())
		if err := errors.Join(firstErr, secondErr); err != nil || (first == second) != reuseIDs {
			t.Errorf("with reuseIDs = %t, the ids are %s and %s: %v", reuseIDs, first, second, err)
		}
	}
}
