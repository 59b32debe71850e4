package hdfs2

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	defaultPort   = "8020"
	lookupTimeout = 5 * time.Second
)

// nameservice is the NameNode, or the HA group of them, behind a URI.
type nameservice struct {
	authority string
	logical   bool // the authority names a group, not a host
	addresses []string
	aliases   []string // the addresses in lower case, and their DNS lookups
}

func findNameservice(ctx context.Context, uri string, site *conf.Conf) (nameservice, error) {
	parsed, err := url.Parse(uri)
	if err == nil && strings.Contains(uri, ":/") && !strings.EqualFold(parsed.Scheme, "hdfs") {
		return nameservice{}, fault.New(fault.Unsupported, "the file system %s is %s, and only HDFS is supported", uri, parsed.Scheme).
			WithHint("set fs to the hdfs:// address of a NameNode or nameservice")
	}
	if err != nil || parsed.Hostname() == "" {
		return nameservice{}, fault.New(fault.BadConfig, "%q is not the address of a file system", uri).
			WithHint("write it as hdfs://HOST:PORT or hdfs://NAMESERVICE")
	}
	service, err := selectHAGroup(parsed, site)
	if err != nil {
		return nameservice{}, err
	}
	service.aliases = resolveAliases(ctx, service.addresses)
	return service, nil
}

// selectHAGroup returns the HA group that uri names, by its logical name or by a member's address.
func selectHAGroup(uri *url.URL, site *conf.Conf) (nameservice, error) {
	address := normalizeAuthority(uri.Host)
	for _, name := range append(site.List("dfs.nameservices"), uri.Hostname()) {
		group := nameservice{authority: name, logical: true}
		named := strings.EqualFold(name, uri.Hostname())
		for _, id := range site.List("dfs.ha.namenodes." + name) {
			key := "dfs.namenode.rpc-address." + name + "." + id
			if site.Get(key) == "" && named {
				return nameservice{}, fault.New(fault.BadConfig, "the nameservice %s has a NameNode %s, but %s is not set", name, id, key).
					WithHint("copy hdfs-site.xml from the cluster")
			}
			group.addresses = append(group.addresses, normalizeAuthority(site.Get(key)))
		}
		if len(group.addresses) > 0 && named || slices.Contains(group.addresses, address) {
			return group, nil
		}
	}
	return nameservice{authority: uri.Host, addresses: []string{address}}, nil
}

// normalizeAuthority returns authority in lower case and with a port.
func normalizeAuthority(authority string) string {
	parsed := url.URL{Host: strings.ToLower(authority)}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort))
}

func resolveAliases(ctx context.Context, addresses []string) []string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	aliases := slices.Clone(addresses)
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		lookup := net.DefaultResolver.LookupHost
		if net.ParseIP(host) != nil {
			lookup = net.DefaultResolver.LookupAddr
		}
		others, _ := lookup(ctx, host) // a name that does not resolve has no alias
		for _, other := range others {
			aliases = append(aliases, normalizeAuthority(net.JoinHostPort(strings.TrimSuffix(other, "."), port)))
		}
	}
	return aliases
}

func (n nameservice) matchesAuthority(authority string) bool {
	return authority == "" || normalizeAuthority(authority) == normalizeAuthority(n.authority) || slices.Contains(n.aliases, normalizeAuthority(authority))
}
