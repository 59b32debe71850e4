package bundle

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kballard/go-shellquote"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// MaxIDBytes bounds the id key, which the journal and the flag file store.
const MaxIDBytes = 200

func (r *resolver) readOptions(job *Job) {
	_, job.Mapper = r.getText("mapper")
	_, job.Combiner = r.getText("combiner")
	_, job.Reducer = r.getText("reducer")
	_, job.Partitioner = r.getText("partitioner")
	_, job.InputFormat = r.getText("input_format")
	_, job.OutputFormat = r.getText("output_format")
	_, job.Main = r.getText("main")
	_, job.ID = r.getText("id")
	job.MapCommand = r.getCommand("map_command")
	job.CombineCommand = r.getCommand("combine_command")
	job.ReduceCommand = r.getCommand("reduce_command")
	if len(job.ID) > MaxIDBytes {
		r.setError(r.getEntry("id"), fault.LimitExceeded, "shorten it", "is longer than %d bytes", MaxIDBytes)
	}
	if e := r.getEntry("classes"); e != nil {
		for _, class := range r.getItems(e) {
			job.Classes = append(job.Classes, r.expandFully(e, class))
		}
	}
	job.Args, job.HasArgs = r.getArgs()
	job.Timeout = r.getTimeout()
	for _, option := range []struct {
		key   string
		field *bool
	}{{"replace_output", &job.ReplaceOutput}, {"allow_empty_input", &job.AllowEmptyInput}, {"allow_failed_jobs", &job.AllowFailedJobs}} {
		if e, value := r.getText(getEntryName(option.key)); e != nil {
			*option.field = r.parseBool(e, value, "give true or false")
		}
	}
	if e, value := r.getText("fetch_output"); strings.EqualFold(value, "text") {
		job.Fetch = FetchText
	} else if e != nil && r.parseBool(e, value, `give true, false or "text"`) {
		job.Fetch = FetchDirectory
	}
}

// getText returns the entry for name and its value, which must be one line with no unbound variable.
func (r *resolver) getText(name string) (*entry, string) {
	e := r.getEntry(name)
	if e == nil {
		return nil, ""
	}
	return e, r.expandFully(e, e.value)
}

func (r *resolver) expandFully(e *entry, text string) string {
	text, unbound := r.expand(r.scope, e, text)
	for _, name := range unbound {
		// If User is unknown, the caller needs only the files that the descriptor names.
		if conf.GetCanonicalName(name) != userKey {
			r.setUnboundError(e, name)
			break
		}
	}
	return r.requireOneLine(e, text)
}

func (r *resolver) requireOneLine(e *entry, text string) string {
	if text = strings.TrimSpace(text); strings.ContainsFunc(text, unicode.IsControl) {
		r.setError(e, fault.BadDescriptor, "put commas between items; "+backslashHint, "has a tab or line break in %.80q", text)
	}
	return text
}

// getCommand does not refuse unbound variables, which may be the shell's or awk's.
func (r *resolver) getCommand(name string) string {
	e := r.getEntry(name)
	if e == nil {
		return ""
	}
	command, _ := r.expand(r.merged, e, e.value)
	return command
}

func (r *resolver) getArgs() (args []string, given bool) {
	e := r.getEntry("args")
	if e == nil {
		return nil, false
	}
	words := e.items
	if words == nil {
		var err error
		if words, err = shellquote.Split(e.value); err != nil {
			r.setError(e, fault.BadDescriptor, "quote as in a shell, or give a list", "has a quote or backslash that is not closed")
		}
	}
	if r.checkItemCount(e, len(words)) {
		return nil, true
	}
	for _, word := range words {
		word, unbound := r.expand(r.merged, e, word)
		// Any other variable may be intended for the driver, as in -D tmp=${java.io.tmpdir}.
		if i := slices.IndexFunc(unbound, func(name string) bool { return strings.HasPrefix(name, "jobdrop.") }); i >= 0 {
			r.setUnboundError(e, unbound[i])
		}
		args = append(args, word)
	}
	return args, true
}

func (r *resolver) parseBool(e *entry, value, hint string) bool {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0":
	default:
		r.setError(e, fault.BadDescriptor, hint, "is %.80q", value)
	}
	return false
}

func (r *resolver) parseInteger(e *entry, value string, minValue, maxValue int) int {
	n, err := strconv.Atoi(value)
	if err != nil || n < minValue || n > maxValue {
		r.setError(e, fault.BadDescriptor, "give a whole number from "+strconv.Itoa(minValue)+" to "+strconv.Itoa(maxValue), "is %.80q", value)
		return 0
	}
	return n
}

func (r *resolver) getDayOffset() int {
	const century = 36_500
	if e, value := r.getText("day_offset"); e != nil {
		return r.parseInteger(e, value, -century, century)
	}
	return 0
}

func (r *resolver) getTimeout() time.Duration {
	e, value := r.getText("timeout")
	if e == nil {
		return 0
	}
	timeout, ok := ParseDuration(strings.ToLower(value)) // M is minutes here: a timeout is never in months
	if !ok {
		r.setError(e, fault.BadDescriptor, `give seconds, or a time such as "90m", "1h30m" or "2d"`, "is %.80q", value)
	}
	return timeout
}

var priorities = []string{"VERY_HIGH", "HIGH", "NORMAL", "LOW", "VERY_LOW"}

// setShortProperties checks the properties that the daemon itself sends or shows,
// and writes them in a form that both Hadoop generations parse.
func (r *resolver) setShortProperties(c *conf.Conf) {
	if e := r.getEntry(nameKey); e != nil {
		name, _ := r.expand(r.scope, e, e.value)
		c.Set(nameKey, name)
	}
	if e, queue := r.getText(queueKey); e != nil {
		c.Set(queueKey, queue)
	}
	if e, value := r.getText(reducersKey); e != nil {
		c.Set(reducersKey, strconv.Itoa(r.parseInteger(e, value, 0, math.MaxInt32)))
	}
	if e, value := r.getText(priorityKey); e != nil {
		priority := strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToUpper(value))
		c.Set(priorityKey, priority)
		// YARN also accepts a number, under Hadoop's own name for the key.
		_, notNumber := strconv.ParseUint(value, 10, 31)
		if priority == "DEFAULT" {
			c.Unset(priorityKey)
		} else if !slices.Contains(priorities, priority) && (e.shortKey != "" || notNumber != nil) {
			r.setError(e, fault.BadDescriptor, "give one of "+strings.Join(priorities, ", "), "is %.80q", value)
		}
	}
	if e := r.getEntry(tagsKey); e != nil {
		// jobdrop finds its jobs by tag, so no descriptor may set one of its tags.
		// Hadoop splits at every comma, including one that getItems keeps inside an item.
		tags := slices.DeleteFunc(strings.Split(strings.Join(r.getItems(e), ","), ","), func(tag string) bool {
			tag = strings.ToLower(strings.TrimSpace(tag))
			return tag == "" || strings.HasPrefix(tag, "jobdrop") || strings.Contains(tag, "${")
		})
		if c.Set(tagsKey, strings.Join(tags, ",")); len(tags) == 0 {
			c.Unset(tagsKey)
		}
	}
}
