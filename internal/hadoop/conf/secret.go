package conf

import (
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/jobdrop/jobdrop/internal/fault"
)

const (
	// SensitiveKeysKey lists regular expressions for the names of secret properties.
	// Hadoop's /conf servlet redacts their values.
	SensitiveKeysKey = "hadoop.security.sensitive-config-keys"

	// RedactedPropertiesKey lists the names that MapReduce redacts in its REST
	// interface, its web pages and the job's history.
	RedactedPropertiesKey = "mapreduce.job.redacted-properties"
)

// builtinSecretPattern covers the credentials in Hadoop's default for SensitiveKeysKey
// and common names of users' own secrets. It is valid in Java too, and has no comma.
const builtinSecretPattern = `(?i)` +
	`(secret|password|passwd|passphrase|[._-]pass|[._-]pwd|credentials?|token)$` +
	`|(secret|access|account|api|private|session|encryption)[._-]?key([._-]?id)?$` +
	`|^fs\.azure\.(account\.key|sas|oauth2)|^fs\.adl\.oauth2|^fs\.gs\.(encryption|proxy|auth)` +
	`|^fs\.s3a\.encryption\.algorithm$|zk[.-]auth$`

// hadoopDefaultPattern is what Hadoop's default for SensitiveKeysKey matches beyond builtinSecretPattern.
const hadoopDefaultPattern = `username$|oauth.*(secret|password|token)|fs.s3.*([Ss]ecret.?[Kk]ey|encryption.(key|algorithm))`

const maxCachedNameBytes = 200

// nameMatcher caches its results: every run tests each of the cluster's names
// several times, and the patterns are slow.
type nameMatcher struct {
	patterns []*regexp.Regexp
	results  *lru.Cache[string, bool]
}

var builtinSecrets = newNameMatcher(regexp.MustCompile(builtinSecretPattern))

func newNameMatcher(patterns ...*regexp.Regexp) *nameMatcher {
	results, _ := lru.New[string, bool](4096) // fails only for a size below 1
	return &nameMatcher{patterns, results}
}

func (m *nameMatcher) matchName(name string) bool {
	matches, cached := m.results.Get(name)
	if !cached {
		matches = slices.ContainsFunc(m.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
		if len(name) <= maxCachedNameBytes {
			m.results.Add(strings.Clone(name), matches)
		}
	}
	return matches
}

// IsSecret reports whether name is secret on every cluster. Conf.IsSecret also applies a site's patterns.
func IsSecret(name string) bool { return builtinSecrets.matchName(name) }

// IsSecret reports whether the value of the property name must not be shown, by the
// built-in pattern or by the site's patterns, in either generation's spelling.
func (c *Conf) IsSecret(name string) bool {
	return IsSecret(name) || c.siteSecrets != nil && (c.siteSecrets.matchName(GetCanonicalName(name)) || c.siteSecrets.matchName(GetDeprecatedName(name)))
}

// CompileSensitiveKeys adds the patterns in c's SensitiveKeysKey to c.IsSecret. It is for
// a site's settings only. Clone and Overlay keep the patterns, and no later value of
// the property changes them, so a job can neither remove one nor supply a slow one.
func (c *Conf) CompileSensitiveKeys() error {
	var patterns []*regexp.Regexp
	for _, source := range c.listLines(SensitiveKeysKey) {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return fault.New(fault.BadConfig, "the cluster's %s has the unsupported pattern %q: %v", SensitiveKeysKey, source, err).
				WithHint("rewrite it without look-around, back-references or possessive quantifiers")
		}
		patterns = append(patterns, pattern)
	}
	if patterns != nil {
		c.siteSecrets = newNameMatcher(patterns...)
	}
	return nil
}

// listLines is List for a property in which a newline separates items too.
func (c *Conf) listLines(name string) []string {
	return splitList(strings.ReplaceAll(c.Get(name), "\n", ","))
}

// ListSecretNames returns the properties of c that IsSecret matches or RedactedPropertiesKey lists.
func (c *Conf) ListSecretNames() []string {
	listed := map[string]bool{}
	for _, name := range c.listLines(RedactedPropertiesKey) {
		listed[GetCanonicalName(name)] = true
	}
	var names []string
	for name := range c.All() {
		if listed[name] || c.IsSecret(name) {
			names = append(names, name)
		}
	}
	return names
}

// RequestRedaction makes YARN redact the properties in names, for a job with the settings c.
func (c *Conf) RequestRedaction(names []string) {
	c.Set(RedactedPropertiesKey, strings.Join(slices.Compact(slices.Sorted(slices.Values(append(c.listLines(RedactedPropertiesKey), names...)))), ","))

	// An ApplicationMaster also serves the generic /conf servlet. This value
	// overrides the node's own there, so it includes the site's and Hadoop's patterns.
	patterns := append(c.listLines(SensitiveKeysKey), builtinSecretPattern, hadoopDefaultPattern)
	if c.siteSecrets != nil {
		for _, pattern := range c.siteSecrets.patterns {
			patterns = append(patterns, pattern.String())
		}
	}
	for _, name := range c.listLines(RedactedPropertiesKey) {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	c.Set(SensitiveKeysKey, strings.Join(slices.Compact(slices.Sorted(slices.Values(patterns))), ","))
}
