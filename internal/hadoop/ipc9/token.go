package ipc9

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// ResolveTokenService returns the service name under which Java looks up the delegation token of the server at address.
func ResolveTokenService(ctx context.Context, site *conf.Conf, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if !site.Bool("hadoop.security.token.service.use_ip", true) {
		return strings.ToLower(host) + ":" + port, nil
	}
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
	if err != nil {
		return "", hadoop.NotSent(fmt.Errorf("resolve the token service of %s: %w", address, err))
	}
	// Java prefers IPv4.
	first := max(slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil }), 0)
	return ips[first].String() + ":" + port, nil
}
