package kerberos

import (
	"context"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	rulesKey      = "hadoop.security.auth_to_local"
	lookupTimeout = 5 * time.Second
)

// ExpandPrincipal replaces _HOST in pattern with the host of address, whose port is optional. An IP address is
// resolved to its name.
func ExpandPrincipal(pattern, address string) string {
	if !strings.Contains(pattern, "/_HOST") {
		return pattern
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	if net.ParseIP(host) != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		if names, _ := net.DefaultResolver.LookupAddr(ctx, host); len(names) > 0 {
			host = strings.TrimSuffix(names[0], ".")
		}
	}
	return strings.Replace(pattern, "/_HOST", "/"+strings.ToLower(host), 1)
}

// NeedsProxy reports whether l must impersonate user, because the site's auth_to_local rules map its principal to
// another short name.
func (l *Login) NeedsProxy(site *conf.Conf, user string) (bool, error) {
	rules := "DEFAULT"
	if site != nil {
		rules = site.GetOr(rulesKey, rules)
	}
	short, err := resolveShortName(rules, l.name.NameString, l.realm, l.config.LibDefaults.DefaultRealm)
	return short != user, err
}

var (
	rulePattern = regexp.MustCompile(`^(?:DEFAULT|RULE:\[(?P<parts>\d+):(?P<format>[^\]]*)\]` +
		`(?:\((?P<filter>[^)]*)\))?(?P<edit>s/(?P<from>[^/]*)/(?P<to>[^/]*)/(?P<all>g)?)?)/?(?P<lower>L)?\s*`)
	groupRefPattern = regexp.MustCompile(`\$(\d+)`)
)

// resolveShortName applies auth_to_local rules as Hadoop does: the first matching rule decides. It returns "" if
// none matches.
func resolveShortName(rules string, parts []string, realm, defaultRealm string) (string, error) {
	for rules = strings.TrimSpace(rules); rules != ""; {
		match := rulePattern.FindStringSubmatch(rules)
		if match == nil {
			return "", newRuleError(rules)
		}
		if strings.HasPrefix(rules, "DEFAULT") && (realm == defaultRealm || defaultRealm == "") {
			return parts[0], nil
		}
		name, matched, err := rule(match).applyToName(append([]string{realm}, parts...))
		if matched || err != nil {
			return name, err
		}
		rules = rules[len(match[0]):]
	}
	return "", nil
}

// rule is a match of rulePattern.
type rule []string

func (r rule) getGroup(group string) string { return r[rulePattern.SubexpIndex(group)] }

// applyToName applies r to values: the realm, followed by the components of a principal name.
func (r rule) applyToName(values []string) (name string, matched bool, err error) {
	if r.getGroup("parts") != strconv.Itoa(len(values)-1) {
		return "", false, nil
	}
	name = groupRefPattern.ReplaceAllStringFunc(r.getGroup("format"), func(ref string) string {
		if i, _ := strconv.Atoi(ref[1:]); i < len(values) {
			return values[i]
		}
		return ref
	})
	filter, filterErr := regexp.Compile("^(?:" + r.getGroup("filter") + ")$")
	from, fromErr := regexp.Compile(r.getGroup("from"))
	if filterErr != nil || fromErr != nil {
		return "", false, newRuleError(r[0])
	}
	if r.getGroup("filter") != "" && !filter.MatchString(name) {
		return "", false, nil
	}
	to := groupRefPattern.ReplaceAllString(r.getGroup("to"), "$${$1}")
	if r.getGroup("all") != "" {
		name = from.ReplaceAllString(name, to)
	} else if indexes := from.FindStringSubmatchIndex(name); indexes != nil && r.getGroup("edit") != "" {
		name = name[:indexes[0]] + string(from.ExpandString(nil, to, name, indexes)) + name[indexes[1]:]
	}
	if r.getGroup("lower") != "" {
		name = strings.ToLower(name)
	}
	return name, true, nil
}

func newRuleError(text string) error {
	first, _, _ := strings.Cut(text, "\n")
	return fault.New(fault.BadConfig, "%s has a rule that cannot be read: %s", rulesKey, strings.TrimSpace(first)).
		WithHint("write it as RULE:[n:format](regexp)s/from/to/, with no look-around or back-reference")
}
