package yarn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const (
	// childTagsKey holds, in a driver's job, the tags for the jobs that it starts.
	childTagsKey = "jobdrop.run.child.tags"

	tagsKey          = "mapreduce.job.tags"
	classpathKey     = "mapreduce.job.classpath.files"
	maxAttemptsKey   = "mapreduce.am.max-attempts"
	uberKey          = "mapreduce.job.ubertask.enable"
	jarVisibilityKey = "mapreduce.job.jobjar.visibility"
)

var taskUserKeys = []string{"mapreduce.map.env.HADOOP_USER_NAME", "mapreduce.reduce.env.HADOOP_USER_NAME"}

// clusterPrefixes are the prefixes of the keys that hold the cluster's addresses and paths. A job.xml from another
// cluster has other values for them.
var clusterPrefixes = []string{
	rmPrefix, historyPrefix, stagingKey, frameworkKey,
	"yarn.web-proxy.", "yarn.is.minicluster", "hadoop.security.authentication", "hadoop.rpc.protection",
}

// RenderJobXML implements hadoop.Scheduler.
func (s *Scheduler) RenderJobXML(ctx context.Context, job *hadoop.Job) ([]byte, error) {
	c := job.Conf
	s.pinClusterKeys(c)

	// Copying *job would race with the uploads that set its XML, Split and SplitMeta.
	stagedJob := &hadoop.Job{
		JobRef: job.JobRef, Conf: c, Maps: job.Maps, Driver: job.Driver,
		Jar: job.Jar, Libraries: renameLibraryLinks(job), Files: escapeLinks(job.Files), Archives: escapeLinks(job.Archives),
	}
	if s.Site.Get(frameworkKey) != "" {
		framework, err := s.statFramework(ctx)
		if err != nil {
			return nil, err
		}
		stagedJob.Archives = append(stagedJob.Archives, framework)
	}
	submitter.RecordSubmitter(stagedJob, submitter.Identity{User: s.User, FS: s.FS.URI(), Generation: hadoop.Hadoop3})
	recordClasspath(c, stagedJob.Libraries)

	c.Set("mapreduce.framework.name", "yarn")
	c.Set("hadoop.http.filter.initializers", "org.apache.hadoop.yarn.server.webproxy.amfilter.AmFilterInitializer")
	c.Set("mapred.queue."+getQueueName(c)+".acl-administer-jobs", "*")
	c.Set(historyPrefix+"jhist.format", "json")
	// On JDK 25, a thread that a task starts has no Subject and acts as the JVM's login user.
	for _, key := range taskUserKeys {
		c.Set(key, submitter.EscapeForLaunchScript(s.User))
	}
	c.Unset(jarVisibilityKey)
	c.Unset("mapreduce.job.credentials.binary")
	if c.Bool("mapreduce.job.encrypted-intermediate-data", false) {
		c.Set(maxAttemptsKey, "1") // a second ApplicationMaster would not have the first one's encryption key
	}
	if job.Driver {
		if err := s.configureDriver(job); err != nil {
			return nil, err
		}
	}
	// Invalid settings are rejected here, before job.xml is written.
	if _, err := buildSubmissionContext(stagedJob, appID{}, nil); err != nil {
		return nil, err
	}
	return c.EncodeXML(conf.Hadoop2Names), nil
}

func getQueueName(c *conf.Conf) string { return c.GetOr("mapreduce.job.queuename", "default") }

func (s *Scheduler) pinClusterKeys(c *conf.Conf) {
	isPinned := func(name string) bool {
		return slices.ContainsFunc(clusterPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	for name := range c.All() {
		if isPinned(name) {
			c.Unset(name)
		}
	}
	for name := range s.Site.All() {
		if isPinned(name) && !s.Site.IsSecret(name) {
			c.Set(name, s.Site.Get(name)) // expanded, so that the job's variables cannot change it
		}
	}
	// The ApplicationMaster recomputes both paths, and must get the same values.
	c.Set(stagingKey, path.Dir(path.Dir(s.stagingArea)))
	c.Set(intermediateKey, path.Dir(s.historyDir))
}

// escapeLinks returns a copy of files with links that a launch script turns back into the
// original names. The ApplicationMaster and a driver's client pass a link on unchanged.
func escapeLinks(files []hadoop.CacheFile) []hadoop.CacheFile {
	escaped := slices.Clone(files)
	for index := range escaped {
		escaped[index].Link = submitter.EscapeForLaunchScript(escaped[index].Link)
	}
	return escaped
}

var unsafeInLink = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// renameLibraryLinks renames the libraries' links to preserve their classpath order. Hadoop leaves every *.jar to the
// unordered wildcard $PWD/*, but gives a link with another extension its own classpath entry. A shell expands those
// entries, so the names have only safe characters.
func renameLibraryLinks(job *hadoop.Job) []hadoop.CacheFile {
	const maxStem = 100
	isUsed := map[string]bool{}
	for _, file := range slices.Concat(job.Files, job.Archives) {
		isUsed[file.Link] = true
	}
	libraries := slices.Clone(job.Libraries)
	for i, library := range libraries {
		stem := unsafeInLink.ReplaceAllString(strings.TrimSuffix(library.Link, ".jar"), "_")
		link := fmt.Sprintf("jobdrop-%d-%.*s.zip", i, maxStem, stem)
		for isUsed[link] {
			link = "_" + link
		}
		libraries[i].Link = link
	}
	return libraries
}

// recordClasspath lists the libraries by their links in the container's working directory. Given an HDFS path, the
// ApplicationMaster would use the file's name instead of its link, and make a NameNode call for each. ${user.dir} is
// unusable: Hadoop expands at most 19 variables in a value.
func recordClasspath(c *conf.Conf, libraries []hadoop.CacheFile) {
	var links []string
	for _, library := range libraries {
		links = append(links, "file:/proc/self/cwd/"+library.Link)
	}
	if links != nil {
		c.Set(classpathKey, strings.Join(links, ","))
	}
}

// statFramework returns the MapReduce framework archive. It is called for each job, because nodes reject a file whose
// modification time has changed.
func (s *Scheduler) statFramework(ctx context.Context) (hadoop.CacheFile, error) {
	setting := s.Site.Get(frameworkKey)
	file, err := parseSitePath(s.FS, frameworkKey, setting)
	if err != nil {
		return hadoop.CacheFile{}, err
	}
	link := path.Base(file)
	if uri, _ := url.Parse(setting); uri.Fragment != "" {
		link = uri.Fragment
	}
	if !strings.Contains(s.Site.Get(mapreduceClasspathKey), link) {
		return hadoop.CacheFile{}, fault.New(fault.BadConfig, "the cluster's %s does not mention %s, the name of its %s", mapreduceClasspathKey, link, frameworkKey).
			WithHint("copy mapred-site.xml from the cluster")
	}
	info, public, err := s.statPublic(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.BadConfig, "%s, the cluster's %s, does not exist", file, frameworkKey).WithHint("copy mapred-site.xml from the cluster")
	}
	return hadoop.CacheFile{FileInfo: info, Link: link, Public: public}, err
}

// configureDriver disables retries and speculation, so that the driver runs at most once. If the driver fits, it runs
// as an uber task in the ApplicationMaster's container, which saves a container launch.
func (s *Scheduler) configureDriver(job *hadoop.Job) error {
	c := job.Conf
	c.Set(maxAttemptsKey, "1")
	c.Set("mapreduce.map.maxattempts", "1")
	c.Set("mapreduce.map.speculative", "false")
	c.Set(childTagsKey, strings.Join(append(c.List(tagsKey), formatChildTag(job.Token)), ","))

	master, task, err := readContainerSizes(c)
	if err != nil {
		return err
	}
	fits := task.memoryMB <= master.memoryMB && task.cores <= master.cores && master.memoryMB+task.memoryMB <= s.maxContainerMB.Load()
	c.Set(uberKey, strconv.FormatBool(fits))
	c.Set("mapreduce.job.ubertask.maxmaps", "1")
	return nil
}
