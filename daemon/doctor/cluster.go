package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/daemon/health"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/connect"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

const clusterTimeout = 30 * time.Second

func (c *checker) checkCluster(ctx context.Context, settings settings.Cluster, user string) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	if !c.checkClientFiles(settings.Settings) {
		return
	}
	cluster, err := connect.Open(ctx, settings.Settings, user)
	if err == nil {
		defer cluster.Close()
		_, err = cluster.Scheduler.ListActiveJobs(ctx)
	}
	if err != nil {
		c.addFault("connect", err, "check that the cluster is up, and that its addresses can be reached from this host")
		return
	}
	version := cluster.Version
	if version == "" {
		version = fmt.Sprintf("%d.x", cluster.Generation)
	}
	c.addOK("connect", "Hadoop %s at %s", version, cluster.FS.URI())
	if settings.Principal != "" {
		c.addOK("kerberos", "%s may act as %s", settings.Principal, user)
	}
	c.checkStreamingJar(ctx, cluster.FS, settings.StreamingJar)

	stagingDir, err := cluster.Scheduler.EnsureStagingArea(ctx)
	if err != nil {
		c.addFault("staging", err, "see the NameNode's log; in safe mode, wait or run hdfs dfsadmin -safemode leave")
		return
	}
	c.addOK("staging", "%s belongs to %s", stagingDir, user)
	if err := writeAndReadTestFile(ctx, cluster.FS, stagingDir); errors.Is(err, hadoop.ErrQuota) {
		c.addFault("write", err, "raise the quota of "+stagingDir+", or delete files in it")
	} else if err != nil {
		c.addFault("write", err, "check that HDFS is out of safe mode, and that DataNodes are up and can be reached from this host")
	} else {
		c.addOK("write", "a test file was written, read back and removed")
	}
}

// checkClientFiles checks the local files that settings names, and reports whether a connection can be attempted.
func (c *checker) checkClientFiles(settings connect.Settings) bool {
	for _, file := range [][2]string{{"conf_dir", settings.ConfDir}, {"krb5_conf", settings.Krb5Conf}, {"keytab", settings.Keytab}} {
		key, name := file[0], file[1]
		if name == "" {
			continue
		}
		if err := checkReadable(name); err != nil {
			c.addFault(key, err, health.SelectHint(err, name, "copy it from the cluster to where the daemon's user can read it, or correct "+key))
			return false
		}
	}
	if info, err := os.Stat(settings.Keytab); err == nil && info.Mode()&0o004 != 0 {
		c.addWarning("keytab", "everyone on this host can read "+settings.Keytab, "chmod o-r "+settings.Keytab)
	}
	if _, err := settings.LoadSite(); err != nil {
		c.addFault("settings", err, "")
		return false
	}
	return true
}

func (c *checker) checkStreamingJar(ctx context.Context, hdfs hadoop.FileSystem, jar string) {
	if jar == "" {
		return
	}
	var err error
	if uri, parseErr := url.Parse(jar); parseErr == nil && uri.Scheme == "hdfs" {
		_, err = hdfs.Stat(ctx, uri.Path)
	} else {
		err = checkReadable(jar)
	}
	if err != nil {
		c.addFault("streaming_jar", err, health.SelectHint(err, jar, "set streaming_jar to the cluster's own hadoop-streaming jar"))
		return
	}
	c.addOK("streaming_jar", "%s", jar)
}

func writeAndReadTestFile(ctx context.Context, hdfs hadoop.FileSystem, dir string) (err error) {
	content := rand.Text()
	file := path.Join(dir, "jobdrop-doctor-"+content)
	source := io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
	if _, err := hdfs.Create(ctx, file, source, hadoop.CreateOptions{Perm: 0o600}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hdfs.Remove(context.WithoutCancel(ctx), file)) }()
	reader, err := hdfs.Open(ctx, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	if read, err := io.ReadAll(reader); err != nil {
		return err
	} else if string(read) != content {
		return fmt.Errorf("the content read from %s differs from the content written", file)
	}
	return nil
}
