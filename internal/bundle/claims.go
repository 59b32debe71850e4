package bundle

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// A claim is a property that names the job's user or cluster. It is compared with the drop's settings and never
// applied.

var masterName = regexp.MustCompile(`^(mapreduce\.jobtracker\.address|yarn\.resourcemanager\.(address|hostname)(\.[^.]+)?)$`)

func isClaim(name string) bool {
	return isUserProperty(name) || name == fsKey || name == workDirKey || masterName.MatchString(name)
}

func isUserProperty(name string) bool {
	return name == userKey || name == "hadoop.job.ugi" || strings.EqualFold(name, "user")
}

func (r *resolver) checkClaims() {
	// A claim's variables are the sender's, as in ${yarn.resourcemanager.hostname}:8032.
	senderConf := r.scope.Clone()
	for _, e := range r.entries {
		if isClaim(e.name) && !isUserProperty(e.name) {
			senderConf.Set(e.name, e.value)
		}
	}
	clusterMasters := listMasters(r.Site)
	for _, e := range r.entries {
		if !isClaim(e.name) {
			continue
		}
		value, unbound := r.expandIn(senderConf, e, e.value)
		switch value = strings.TrimSpace(value); {
		case value == "" || e.name == workDirKey:
		case isUserProperty(e.name):
			if user, _, _ := strings.Cut(value, ","); r.User != "" && user != r.User {
				r.setError(e, fault.Forbidden, "remove it, or use that user's drop", "is %.80q, but this drop's jobs run as %s", user, r.User)
			}
		case len(unbound) > 0:
		case e.name == fsKey && !isLocalFS(value):
			if !strings.Contains(value, "://") {
				value = "hdfs://" + value // Hadoop still reads a bare host:port
			}
			r.resolveClusterPath(e, value)
		case e.name != fsKey:
			r.checkMaster(e, value, clusterMasters)
		}
	}
}

func (r *resolver) checkMaster(e *entry, value string, clusterMasters []master) {
	if claimed, named := parseMaster(value); named && len(clusterMasters) > 0 && !slices.ContainsFunc(clusterMasters, claimed.isSameAs) {
		r.setError(e, fault.Forbidden, "remove it, or use that cluster's drop", "is %.80q, which is not this drop's cluster", value)
	}
}

type master struct{ host, port string }

// parseMaster reports false for the defaults that name no cluster.
func parseMaster(address string) (m master, named bool) {
	address = strings.ToLower(address)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = strings.TrimSuffix(rest, "/")
	}
	var err error
	if m.host, m.port, err = net.SplitHostPort(address); err != nil {
		m.host = address
	}
	if m.host == "127.0.0.1" || m.host == "::1" {
		m.host = "localhost"
	}
	return m, m.host != "" && m.host != "local" && m.host != "0.0.0.0" && !strings.Contains(m.host, "${")
}

func listMasters(site *conf.Conf) (found []master) {
	if site == nil {
		return nil
	}
	for name := range site.All() {
		if masterName.MatchString(name) {
			if m, named := parseMaster(site.Get(name)); named {
				found = append(found, m)
			}
		}
	}
	// A host name without a port is redundant if that host's port is known.
	withPort := slices.Clone(found)
	return slices.DeleteFunc(found, func(m master) bool {
		return m.port == "" && slices.ContainsFunc(withPort, func(o master) bool { return o.port != "" && o.isSameAs(m) })
	})
}

// isSameAs compares without a name lookup, which would send the descriptor's text to the network.
func (m master) isSameAs(other master) bool {
	if m.port != "" && other.port != "" && m.port != other.port {
		return false
	}
	return m.host == other.host || getShortHost(m.host) == other.host || m.host == getShortHost(other.host)
}

func getShortHost(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return host
}
