package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/collect"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/store"
)

const (
	// minSecretLength is the length of a PIN. A shorter value would match in any text.
	minSecretLength = 4
	redactedText    = "<redacted>"

	// historyLocationKey is the directory under which a JobTracker writes _logs, with a copy of job.xml. The default is the job's output.
	historyLocationKey = "hadoop.job.history.user.location"
)

// findSecrets returns a job's secret properties, with those that a driver gets as -D arguments.
func findSecrets(job *bundle.Job) map[string][]string {
	secrets := map[string][]string{}
	for _, name := range job.Conf.ListSecretNames() {
		// The run tokens are not credentials, and history identifies a job by them.
		if name != hadoop.TokenKey && name != hadoop.ParentKey && name != conf.SensitiveKeysKey {
			secrets[name] = []string{job.Conf.Get(name)}
		}
	}
	for index, arg := range job.Args {
		assignment, isProperty := strings.CutPrefix(arg, "-D")
		isProperty = isProperty || index > 0 && job.Args[index-1] == "-D"
		if name, value, hasValue := strings.Cut(assignment, "="); isProperty && hasValue && job.Conf.IsSecret(name) {
			secrets[name] = append(secrets[name], value)
		}
	}
	return secrets
}

// protectSecrets keeps the job's secrets off YARN's web pages and out of the output's
// _logs. A driver's jobs inherit the settings. A job without secrets is not changed.
func (d *Draft) protectSecrets() {
	secrets := findSecrets(d.Job)
	if len(secrets) == 0 {
		return
	}
	d.Job.Conf.RequestRedaction(slices.Collect(maps.Keys(secrets)))
	if d.Job.Conf.Get(historyLocationKey) != "none" {
		d.Job.Conf.Set(historyLocationKey, d.Qualify(d.WorkDir))
	}
}

// HasPrivateHistory reports whether a JobTracker writes the job's _logs to the work directory, because the job has secrets.
func (p *Plan) HasPrivateHistory() bool {
	return p.draft.Job.Conf.Get(historyLocationKey) == p.draft.Qualify(p.draft.WorkDir)
}

// Redactor removes a job's secrets from text.
type Redactor struct {
	secrets      []string // longest first
	isIncomplete bool     // the descriptor could not be read
}

func newRedactor(job *bundle.Job) Redactor {
	values := slices.Concat(slices.Collect(maps.Values(findSecrets(job)))...)
	values = slices.DeleteFunc(values, func(value string) bool {
		return len(value) < minSecretLength || slices.Contains([]string{"true", "false", "none", "null"}, strings.ToLower(value))
	})
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return Redactor{secrets: values}
}

// LoadRedactor reads the secrets from the private copy of a descriptor. It needs no cluster, so it also works for a resumed run.
func LoadRedactor(copies *store.Store, descriptor journal.Item, options bundle.ResolveOptions) Redactor {
	job, err := collect.ResolveJob(copies, descriptor, options)
	if err != nil {
		job = &bundle.Job{Conf: conf.New()}
		job.Conf.Overlay(options.Site)
		job.Conf.Overlay(options.DropConf)
	}
	redactor := newRedactor(job)
	redactor.isIncomplete = err != nil
	return redactor
}

// Redact returns text with each secret replaced.
func (r Redactor) Redact(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, redactedText)
	}
	return text
}

// RedactJobText is Redact for text that the job's own code wrote. It withholds all of text if some secrets are unknown.
func (r Redactor) RedactJobText(text string) string {
	if text != "" && r.isIncomplete {
		return "<withheld: the descriptor's copy in state_dir cannot be read, so its secrets cannot be redacted>"
	}
	return r.Redact(text)
}
