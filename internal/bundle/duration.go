package bundle

import (
	"math"
	"regexp"
	"strings"
	"time"
)

var daysFirst = regexp.MustCompile(`^(?:([0-9.]+)d)?(.*)$`)

// ParseDuration parses a duration in a descriptor or in the configuration: a number of seconds, or Go's
// syntax with optional leading days. The result is never negative.
func ParseDuration(text string) (_ time.Duration, ok bool) {
	// A capital M is not lower-cased, because it may mean months.
	normalized := strings.NewReplacer(" ", "", "D", "d", "H", "h", "S", "s").Replace(text)
	if strings.Trim(normalized, "0123456789.") == "" {
		normalized += "s"
	}
	parts := daysFirst.FindStringSubmatch(normalized)
	if parts == nil {
		return 0, false
	}
	days, daysErr := time.ParseDuration("0" + parts[1] + "h")
	rest, restErr := time.ParseDuration("0s" + parts[2])
	if daysErr != nil || restErr != nil || days > (math.MaxInt64-rest)/24 {
		return 0, false
	}
	return 24*days + rest, true
}
