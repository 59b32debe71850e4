// Package connect opens a connection to a cluster of any Hadoop generation from its configured settings.
package connect

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/yarn"
)

// Settings is a [cluster] table of the daemon's configuration. Its addresses override the files in ConfDir.
type Settings struct {
	ConfDir         string
	FS              string // hdfs://host:port
	JobTracker      string // host:port
	ResourceManager string // host, or host:port

	Principal, Keytab string
	Krb5Conf          string // default: $KRB5_CONFIG, else /etc/krb5.conf
}

const (
	fsKey         = "fs.defaultFS"
	jobTrackerKey = "mapred.job.tracker"
	frameworkKey  = "mapreduce.framework.name"
	rmAddressKey  = "yarn.resourcemanager.address"
	rmHAKey       = "yarn.resourcemanager.ha.enabled"
)

// LoadSite returns the cluster's properties that are known without contacting it, or a *fault.Error if no job could
// run with them. mapreduce.framework.name is "yarn" if and only if the cluster is YARN.
func (s Settings) LoadSite() (*conf.Conf, error) {
	site := conf.New()
	if s.ConfDir != "" {
		var err error
		if site, err = conf.LoadDir(s.ConfDir); err != nil {
			return nil, err
		}
	}
	return site, s.applyOverrides(site)
}

// applyOverrides writes the explicit addresses of s into site, and validates the result.
func (s Settings) applyOverrides(site *conf.Conf) error {
	for _, step := range []func(*conf.Conf) error{s.chooseScheduler, s.chooseFS, s.checkSecurity} {
		if err := step(site); err != nil {
			return err
		}
	}
	return nil
}

func isYARN(site *conf.Conf) bool { return site.Get(frameworkKey) == "yarn" }

func (s Settings) chooseScheduler(site *conf.Conf) error {
	// Hadoop 2 site files often contain an unused JobTracker address.
	framework := strings.ToLower(site.Get(frameworkKey))
	hasResourceManager := site.Has(rmAddressKey) || site.Has("yarn.resourcemanager.hostname") || site.Bool(rmHAKey, false)
	tracker := site.GetOr(jobTrackerKey, "local")

	switch {
	case s.JobTracker != "" && s.ResourceManager != "":
		return fault.New(fault.BadConfig, "both jobtracker and resourcemanager are set").
			WithHint("keep jobtracker for Hadoop 1, or resourcemanager for Hadoop 2 and 3")
	case s.JobTracker != "":
		return useJobTracker(site, "jobtracker", s.JobTracker)
	case s.ResourceManager != "":
		address := s.ResourceManager
		if !strings.Contains(address, ":") {
			address += ":8032"
		}
		if !isHostPort(address) {
			return newAddressError("resourcemanager", s.ResourceManager, "8032")
		}
		return useResourceManager(site, address)
	case framework == "yarn", hasResourceManager && framework != "classic":
		site.Set(frameworkKey, "yarn")
		_, err := yarn.ListAddresses(site)
		return err
	case tracker != "local":
		return useJobTracker(site, jobTrackerKey+" in "+s.ConfDir, tracker)
	case s.ConfDir != "":
		return fault.New(fault.BadConfig, "the files in %s name neither a JobTracker nor a ResourceManager", s.ConfDir).
			WithHint("copy mapred-site.xml and yarn-site.xml from the cluster, or set jobtracker or resourcemanager")
	}
	return fault.New(fault.BadConfig, "the cluster has no scheduler").WithHint("set conf_dir, or fs and one of jobtracker and resourcemanager")
}

func useJobTracker(site *conf.Conf, source, address string) error {
	// Hadoop 1 parses the address as a URI and ignores the scheme.
	address = strings.TrimSuffix(strings.TrimPrefix(address, "hdfs://"), "/")
	if !isHostPort(address) {
		return newAddressError(source, address, "8021")
	}
	site.Set(jobTrackerKey, address)
	site.Unset(frameworkKey)
	return nil
}

// useResourceManager sets the ResourceManager's address in site. HA stays enabled only if address is a member of
// the HA group.
func useResourceManager(site *conf.Conf, address string) error {
	site.Set(frameworkKey, "yarn")
	if site.Bool(rmHAKey, false) {
		members, err := yarn.ListAddresses(site)
		if err != nil {
			return err
		}
		for _, member := range members {
			if strings.EqualFold(member, address) {
				return nil
			}
		}
		site.Set(rmHAKey, "false")
	}
	site.Set(rmAddressKey, address)
	if host, _, _ := net.SplitHostPort(address); site.GetOr("yarn.resourcemanager.hostname", "0.0.0.0") == "0.0.0.0" {
		site.Set("yarn.resourcemanager.hostname", host) // its other addresses default to this host
	}
	return nil
}

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	n, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && n != 0 && host != "" && !strings.ContainsAny(host, "/ ")
}

func newAddressError(source, address, defaultPort string) error {
	return fault.New(fault.BadConfig, "%s is %q", source, address).
		WithHint("give the host and port of its RPC, not of its web page, as in master.example.org:%s", defaultPort)
}

func (s Settings) chooseFS(site *conf.Conf) error {
	source, value := "fs", s.FS
	if value == "" {
		source, value = fsKey+" in "+s.ConfDir, site.Get(fsKey)
	}
	if value == "" {
		return fault.New(fault.BadConfig, "the cluster has no file system").
			WithHint("set fs, as in hdfs://namenode.example.org:8020, or a conf_dir with the cluster's core-site.xml")
	}
	qualified := value
	if !strings.Contains(value, "/") {
		qualified = "hdfs://" + value // as Hadoop interprets an address with no scheme
	}
	uri, err := url.Parse(qualified)
	switch {
	case err == nil && uri.Scheme == "hdfs" && uri.Hostname() != "":
		site.Set(fsKey, "hdfs://"+uri.Host)
		return nil
	case err != nil || uri.Scheme == "" || uri.Scheme == "hdfs" || uri.Scheme == "file" || uri.Scheme == "http" || uri.Scheme == "https":
		return fault.New(fault.BadConfig, "%s is %q", source, value).WithHint("give the NameNode's RPC address, as in hdfs://namenode.example.org:8020")
	}
	return fault.New(fault.Unsupported, "%s is %s, and %s is not supported", source, value, uri.Scheme).
		WithHint("set fs to the one HDFS that jobs are to use")
}

func (s Settings) checkSecurity(site *conf.Conf) error {
	const key = "hadoop.security.authentication"
	secure := strings.EqualFold(site.Get(key), "kerberos")
	switch {
	case (secure || s.Principal+s.Keytab != "") && !isYARN(site):
		return fault.New(fault.Unsupported, "Kerberos on Hadoop 1 is not supported")
	case (s.Principal == "") != (s.Keytab == ""):
		return fault.New(fault.BadConfig, "only one of principal and keytab is set").WithHint("set both")
	case secure && s.Keytab == "":
		return fault.New(fault.BadConfig, "the cluster uses Kerberos (%s in %s), and there is no keytab", key, s.ConfDir).WithHint("set principal and keytab")
	case !secure && s.Keytab != "":
		return fault.New(fault.BadConfig, "a keytab is set, but the cluster's %s is not kerberos", key).
			WithHint("set conf_dir to the cluster's site files, which name its principals, or remove principal and keytab")
	case secure && site.Get("yarn.resourcemanager.principal") == "":
		return fault.New(fault.BadConfig, "the files in %s lack yarn.resourcemanager.principal, which is to renew each job's tokens", s.ConfDir).
			WithHint("copy yarn-site.xml from the cluster")
	}
	return nil
}
