// Package doctor checks the prerequisites of a run on this host and on its clusters, and gives a fix for each failure.
package doctor

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// Status is the result of a check.
type Status string

// Jobs still run after a Warning, but not after a Fault.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Fault   Status = "fault"
)

// Finding is the result of one check of one subject.
type Finding struct {
	Subject string     `json:"subject"`
	Check   string     `json:"check"`
	Status  Status     `json:"status"`
	Code    fault.Code `json:"code,omitempty"`
	Message string     `json:"message"`
	Hint    string     `json:"hint,omitempty"`
}

// checker collects the findings for one subject.
type checker struct {
	subject  string
	findings []Finding
}

func (c *checker) addOK(check, format string, args ...any) {
	c.findings = append(c.findings, Finding{Subject: c.subject, Check: check, Status: OK, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) addWarning(check, message, hint string) {
	c.findings = append(c.findings, Finding{Subject: c.subject, Check: check, Status: Warning, Message: message, Hint: hint})
}

// addFault records err as a failed check. The hint of a *fault.Error in err takes precedence over hint.
func (c *checker) addFault(check string, err error, hint string) {
	finding := Finding{Subject: c.subject, Check: check, Status: Fault, Message: err.Error(), Hint: hint}
	if cause := fault.As(err); cause != nil {
		finding.Code, finding.Message = cause.Code, cause.Message
		if cause.Hint != "" {
			finding.Hint = cause.Hint
		}
	}
	c.findings = append(c.findings, finding)
}

// RunChecks runs all checks with this process's privileges. It is safe to call while the daemon is running.
func RunChecks(ctx context.Context, configuration *config.Config) []Finding {
	host := &checker{subject: "this host, as " + getUserName(os.Geteuid())}
	host.addOK("config", "%s", configuration.Path)
	host.checkStateDir(ctx, configuration)
	checkers := []*checker{host}
	for _, drop := range configuration.Drops {
		c := &checker{subject: "drop " + drop.Dir}
		c.checkDropDir(drop.Dir)
		for _, dir := range drop.Libraries {
			c.checkLibraries(dir)
		}
		checkers = append(checkers, c)
	}

	// Clusters are checked concurrently, so that the timeouts of unreachable ones overlap.
	var group sync.WaitGroup
	for i, drop := range configuration.Drops {
		if slices.ContainsFunc(configuration.Drops[:i], func(d settings.Drop) bool { return d.Cluster == drop.Cluster && d.User == drop.User }) {
			continue
		}
		c := &checker{subject: fmt.Sprintf("cluster %s, as %s", drop.Cluster.Name, drop.User)}
		checkers = append(checkers, c)
		group.Go(func() { c.checkCluster(ctx, drop.Cluster, drop.User) })
	}
	group.Wait()

	var findings []Finding
	for _, c := range checkers {
		findings = append(findings, c.findings...)
	}
	return findings
}

func getUserName(uid int) string {
	if known, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return known.Username
	}
	return "uid " + strconv.Itoa(uid)
}
