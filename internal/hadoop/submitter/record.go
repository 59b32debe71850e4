package submitter

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

// LibrariesKey lists a job's libraries in classpath order, as percent-encoded
// hdfs URIs without links.
const LibrariesKey = "jobdrop.run.libraries"

// Identity is the submitting user and the target cluster.
type Identity struct {
	User       string
	FS         string // the file system's URI
	Generation hadoop.Generation
}

// RecordSubmitter sets the submission properties in job.Conf, replacing any existing values. It is idempotent.
func RecordSubmitter(job *hadoop.Job, id Identity) {
	c := job.Conf
	c.Set(hadoop.TokenKey, job.Token)
	c.Unset(hadoop.ParentKey)
	c.Set("fs.defaultFS", id.FS)
	c.Set("mapreduce.job.dir", id.FS+job.Dir)
	c.Set("mapreduce.job.maps", strconv.Itoa(job.Maps))
	c.Set("mapreduce.job.user.name", id.User)
	c.Set("mapreduce.job.working.dir", id.FS+hpath.GetHomeDir(c, id.User))
	c.Unset("mapreduce.job.jar")
	if job.Jar != nil {
		c.Set("mapreduce.job.jar", id.FS+job.Jar.Path)
	}

	hostKey := "mapreduce.job.submithostname"
	if id.Generation == hadoop.Hadoop1 {
		hostKey = "mapreduce.job.submithost"
	}
	name, address := getLocalHost()
	c.Set(hostKey, name)
	c.Set("mapreduce.job.submithostaddress", address)

	// A TaskTracker takes the classpath's order from the list of cache files.
	recordCache(c, "mapreduce.job.cache.files", id.FS, slices.Concat(job.Libraries, job.Files))
	recordCache(c, "mapreduce.job.cache.archives", id.FS, job.Archives)
	c.Unset("mapreduce.job.cache.local.files")
	c.Unset("mapreduce.job.cache.local.archives")
	c.Unset("mapreduce.job.classpath.archives")

	separator := ","
	if id.Generation == hadoop.Hadoop1 {
		separator = ":"
	}
	setList(c, "mapreduce.job.classpath.files", separator, job.Libraries, func(f hadoop.CacheFile) string { return f.Path })
	setList(c, LibrariesKey, ",", job.Libraries, func(f hadoop.CacheFile) string { return id.FS + escapePath(f.Path) })
}

func recordCache(c *conf.Conf, key, fsURI string, files []hadoop.CacheFile) {
	setList(c, key, ",", files, func(f hadoop.CacheFile) string { return fsURI + escapePath(f.Path) + "#" + escapePath(f.Link) })
	setList(c, key+".timestamps", ",", files, func(f hadoop.CacheFile) string { return strconv.FormatInt(f.Modified.UnixMilli(), 10) })
	setList(c, key+".filesizes", ",", files, func(f hadoop.CacheFile) string { return strconv.FormatInt(f.Size, 10) })
	setList(c, key+".visibilities", ",", files, func(f hadoop.CacheFile) string { return strconv.FormatBool(f.Public) })
}

// setList leaves the key unset for no files: Hadoop reads an empty list as one empty item.
func setList(c *conf.Conf, key, separator string, files []hadoop.CacheFile, item func(hadoop.CacheFile) string) {
	if len(files) == 0 {
		c.Unset(key)
		return
	}
	items := make([]string, len(files))
	for i, file := range files {
		items[i] = item(file)
	}
	c.Set(key, strings.Join(items, separator))
}

var queryToPath = strings.NewReplacer("+", "%20", "%2F", "/")

// escapePath percent-encodes more than a URI requires: a comma would end the list item, and a dollar sign could start
// a variable.
func escapePath(path string) string { return queryToPath.Replace(url.QueryEscape(path)) }

// getLocalHost returns values that are only displayed, so it makes no DNS lookup.
var getLocalHost = sync.OnceValues(func() (name, address string) {
	name, _ = os.Hostname()
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return name, network.IP.String()
		}
	}
	return name, "127.0.0.1"
})
