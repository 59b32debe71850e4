package yarn

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	rmPrefix      = "yarn.resourcemanager."
	historyPrefix = "mapreduce.jobhistory."

	principalKey    = rmPrefix + "principal"
	stagingKey      = "yarn.app.mapreduce.am.staging-dir"
	intermediateKey = historyPrefix + "intermediate-done-dir"
	frameworkKey    = "mapreduce.application.framework.path"
)

// ListAddresses returns the client RPC address of each ResourceManager in site.
func ListAddresses(site *conf.Conf) ([]string, error) {
	var addresses []string
	for _, suffix := range listRMSuffixes(site) {
		if suffix != "" && site.Get(rmPrefix+"address"+suffix)+site.Get(rmPrefix+"hostname"+suffix) == "" {
			return nil, fault.New(fault.BadConfig, "%sha.rm-ids names %s, which has no address", rmPrefix, suffix[1:]).
				WithHint("set %shostname%s in yarn-site.xml", rmPrefix, suffix)
		}
		addresses = append(addresses, getRMAddress(site, suffix))
	}
	if len(addresses) == 0 {
		return nil, fault.New(fault.BadConfig, "%sha.enabled is true, but %[1]sha.rm-ids is empty", rmPrefix).
			WithHint("copy yarn-site.xml from the cluster")
	}
	return addresses, nil
}

// listRMSuffixes returns the suffix of each ResourceManager's keys.
func listRMSuffixes(site *conf.Conf) []string {
	if !site.Bool(rmPrefix+"ha.enabled", false) {
		return []string{""}
	}
	var suffixes []string
	for _, id := range site.List(rmPrefix + "ha.rm-ids") {
		suffixes = append(suffixes, "."+id)
	}
	return suffixes
}

// getRMAddress falls back to the hostname key if the address key is unset or has the wildcard host.
func getRMAddress(site *conf.Conf, suffix string) string {
	return completeAddress(site.Get(rmPrefix+"address"+suffix), site.Get(rmPrefix+"hostname"+suffix), "8032")
}

// completeAddress returns address as host:port. A missing or wildcard host defaults to the host of other, which is
// another address of the same daemon, and then to localhost, as in Hadoop's client.
func completeAddress(address, other, defaultPort string) string {
	host, port := splitAddress(address)
	otherHost, _ := splitAddress(other)
	return net.JoinHostPort(cmp.Or(host, otherHost, "localhost"), cmp.Or(port, defaultPort))
}

// splitAddress accepts an address without a port, and returns an empty host for 0.0.0.0.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	if host == "0.0.0.0" {
		host = ""
	}
	return host, port
}

// getWebScheme returns the URL scheme for the HTTP policy in policyKey.
func getWebScheme(site *conf.Conf, policyKey string) string {
	if strings.EqualFold(site.Get(policyKey), "HTTPS_ONLY") {
		return "https://"
	}
	return "http://"
}

func getNodeScheme(site *conf.Conf) string { return getWebScheme(site, "yarn.http.policy") }

// listRMWebURLs returns the base URL of each ResourceManager's web server.
func listRMWebURLs(site *conf.Conf) []string {
	scheme, key, port := getNodeScheme(site), "webapp.address", "8088"
	if scheme == "https://" {
		key, port = "webapp.https.address", "8090"
	}
	var roots []string
	for _, suffix := range listRMSuffixes(site) {
		host, _ := splitAddress(site.Get(rmPrefix + "hostname" + suffix))
		roots = append(roots, scheme+completeAddress(site.Get(rmPrefix+key+suffix), cmp.Or(host, getRMAddress(site, suffix)), port))
	}
	return roots
}

// getHistoryServerURL returns the base URL of the history server's REST API, or "" if site configures no history
// server.
func getHistoryServerURL(site *conf.Conf) string {
	scheme, key, port := getWebScheme(site, historyPrefix+"http.policy"), "webapp.address", "19888"
	if scheme == "https://" {
		key, port = "webapp.https.address", "19890"
	}
	web, rpc := site.Get(historyPrefix+key), site.Get(historyPrefix+"address")
	if web+rpc == "" {
		return ""
	}
	return scheme + completeAddress(web, rpc, port) + "/ws/v1/history"
}

// layout holds the HDFS directories that the ApplicationMaster reads and writes.
type layout struct {
	stagingArea string // the user's job directories
	historyDir  string // the user's history files, until a history server moves them
}

func readLayout(options Options) (layout, error) {
	staging, err := parseSitePath(options.FS, stagingKey, options.Site.GetOr(stagingKey, "/tmp/hadoop-yarn/staging"))
	if err != nil {
		return layout{}, err
	}
	// Hadoop's default for this key has the staging directory as a variable.
	history, err := parseSitePath(options.FS, intermediateKey, options.Site.GetOr(intermediateKey, staging+"/history/done_intermediate"))
	return layout{stagingArea: path.Join(staging, options.User, ".staging"), historyDir: path.Join(history, options.User)}, err
}

// parseSitePath returns value, the setting of key, as a path in hdfs. It rejects a path in another file system.
func parseSitePath(hdfs hadoop.FileSystem, key, value string) (string, error) {
	uri, err := url.Parse(value)
	switch {
	case err != nil || !path.IsAbs(uri.Path) || strings.Contains(value, "${"):
		return "", fault.New(fault.BadConfig, "the cluster's %s is %q", key, value).WithHint("give an absolute path in HDFS")
	case uri.Scheme != "" && uri.Scheme != "hdfs", uri.Host != "" && !hdfs.Owns(uri.Host):
		return "", fault.New(fault.Unsupported, "the cluster's %s is %s, which is outside %s", key, value, hdfs.URI()).
			WithHint("give a path in the default file system")
	}
	return path.Clean(uri.Path), nil
}

// getPositiveInt returns fallback if key is not a positive integer. It is for values that only tune an estimate.
func getPositiveInt(site *conf.Conf, key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(site.Get(key), 10, 64); err == nil && n > 0 {
		return n
	}
	return fallback
}
