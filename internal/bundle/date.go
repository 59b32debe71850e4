package bundle

import (
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
)

const dateKey = "jobdrop.date"

// datePartLayouts has the layout of each variable that is a part of jobdrop.date.
var datePartLayouts = map[string]string{"jobdrop.year": "2006", "jobdrop.month": "01", "jobdrop.day": "02"}

// dateLayouts are the forms of jobdrop.date in which the order of month and day is unambiguous.
var dateLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2006_1_2", "20060102"}

func (r *resolver) setVariables() {
	day := r.LogicalTime.AddDate(0, 0, r.getDayOffset())
	r.setVariable("jobdrop.name", r.Name)
	r.setVariable("jobdrop.time", r.LogicalTime.Format("150405"))
	r.setVariable(dateKey, day.Format(time.DateOnly))
	r.setDateParts(day)
	r.merged.SetDefault(nameKey, r.Name)
	r.scope.SetDefault(nameKey, r.Name)
	if e := r.getEntry(dateKey); e != nil {
		r.applyExplicitDate(e)
	}
}

// setVariable sets a variable unless the descriptor does.
func (r *resolver) setVariable(name, value string) {
	if r.getEntry(name) == nil {
		r.merged.Set(name, value)
		r.scope.Set(name, value)
	}
}

func (r *resolver) setDateParts(day time.Time) {
	for name, layout := range datePartLayouts {
		r.setVariable(name, day.Format(layout))
	}
}

// applyExplicitDate derives year, month and day from the descriptor's jobdrop.date, which is e.
func (r *resolver) applyExplicitDate(e *entry) {
	value, _ := r.expand(r.scope, e, e.value)
	date, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(value), "T", " "), " ") // a time of day may follow
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, date); err == nil {
			// The value may refer to the parts, which are about to change.
			r.merged.Set(dateKey, value)
			r.scope.Set(dateKey, value)
			r.setDateParts(day)
			return
		}
	}
	// Any other text is allowed, unless a part would then come from another day than the date.
	if !r.usesDefaultDatePart(e) && slices.ContainsFunc(r.entries, r.usesDefaultDatePart) {
		r.setError(e, fault.BadDescriptor, "write it as YYYY-MM-DD, or set those variables too",
			"is %.80q, from which jobdrop.year, jobdrop.month and jobdrop.day cannot be derived", value)
	}
}

// usesDefaultDatePart reports whether e refers to a part of the date that the descriptor does not set.
func (r *resolver) usesDefaultDatePart(e *entry) bool {
	for name := range datePartLayouts {
		if r.getEntry(name) == nil && strings.Contains(e.value, "${"+name+"}") {
			return true
		}
	}
	return false
}
