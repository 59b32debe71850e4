package connect

import (
	"context"
	"net"
	"net/url"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs1"
	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs2"
	"github.com/jobdrop/jobdrop/internal/hadoop/jobtracker"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/yarn"
)

// Open connects to a cluster as user. It returns hadoop.ErrUnavailable while the cluster is down, and a
// *fault.Error for a problem that the operator must correct.
func Open(ctx context.Context, settings Settings, user string) (*hadoop.Cluster, error) {
	site, err := settings.LoadSite()
	if err != nil {
		return nil, err
	}
	if !isYARN(site) {
		return openHadoop1(ctx, site, user)
	}
	if settings.ConfDir == "" {
		if site, err = yarn.FetchSettings(ctx, yarn.Options{User: user, Site: site}); err != nil {
			return nil, err
		}
		if err := settings.applyOverrides(site); err != nil {
			return nil, err
		}
	}
	var login *kerberos.Login
	if settings.Keytab != "" {
		login, err = kerberos.NewLogin(kerberos.Options{Principal: settings.Principal, Keytab: settings.Keytab, Krb5Conf: settings.Krb5Conf})
		if err != nil {
			return nil, err
		}
	}
	return openYARN(ctx, site, user, login)
}

// setUserName sets ${user.name} to the value that it has in the user's own JVM.
func setUserName(site *conf.Conf, user string) { site.Set("user.name", user) }

func openHadoop1(ctx context.Context, site *conf.Conf, user string) (*hadoop.Cluster, error) {
	setUserName(site, user)
	uri, err := url.Parse(site.Get(fsKey))
	if err != nil {
		return nil, err
	}
	address := uri.Host
	if uri.Port() == "" {
		address = net.JoinHostPort(uri.Hostname(), "8020")
	}
	hdfs, err := hdfs1.Dial(ctx, hdfs1.Options{Address: address, User: user, Site: site})
	if err != nil {
		return nil, err
	}
	scheduler, err := jobtracker.Dial(ctx, jobtracker.Options{Address: site.Get(jobTrackerKey), User: user, Site: site, FS: hdfs})
	if err != nil {
		hdfs.Close()
		return nil, err
	}
	return &hadoop.Cluster{FS: hdfs, Scheduler: scheduler, User: user, Generation: hadoop.Hadoop1, Site: site}, nil
}

func openYARN(ctx context.Context, site *conf.Conf, user string, login *kerberos.Login) (*hadoop.Cluster, error) {
	setUserName(site, user)
	hdfs, err := hdfs2.Dial(ctx, hdfs2.Options{URI: site.Get(fsKey), User: user, Site: site, Login: login})
	if err != nil {
		return nil, err
	}
	scheduler, err := yarn.Dial(ctx, yarn.Options{User: user, Site: site, Login: login, FS: hdfs})
	if err != nil {
		hdfs.Close()
		return nil, err
	}
	cluster := &hadoop.Cluster{FS: hdfs, Scheduler: scheduler, User: user, Site: site}
	if cluster.Generation, cluster.Version, err = scheduler.DetectVersion(ctx); err != nil {
		cluster.Close()
		return nil, err
	}
	return cluster, nil
}
