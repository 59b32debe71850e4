package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A release is a version of Hadoop and the Maven artifacts that make it up.
type release struct {
	version   string
	artifacts []string // of group org.apache.hadoop, at version
	libraries []string // group:artifact:version of dependencies that Hadoop's poms omit or resolve wrongly
}

var hadoop1 = release{
	version:   "1.2.1",
	artifacts: []string{"hadoop-core", "hadoop-examples", "hadoop-streaming"},
	libraries: []string{
		"commons-logging:commons-logging:1.1.1", "log4j:log4j:1.2.17", "org.slf4j:slf4j-log4j12:1.4.3",
		"org.codehaus.jackson:jackson-core-asl:1.8.8",
	},
}

var yarnArtifacts = []string{
	"hadoop-common", "hadoop-hdfs", "hadoop-hdfs-client",
	"hadoop-yarn-client", "hadoop-yarn-server-resourcemanager", "hadoop-yarn-server-nodemanager",
	"hadoop-yarn-server-timelineservice",
	"hadoop-mapreduce-client-app", "hadoop-mapreduce-client-hs", "hadoop-mapreduce-client-jobclient",
}

// toolVersions maps a release whose examples and Streaming jars Maven lacks to the release that supplies them
// instead. Both are user jars, never on the cluster's classpath.
var toolVersions = map[string]string{"3.5.0": "3.4.2"}

func yarnRelease(version string) release {
	toolVersion := cmp.Or(toolVersions[version], version)
	return release{version: version, artifacts: yarnArtifacts, libraries: []string{
		"org.apache.hadoop:hadoop-mapreduce-examples:" + toolVersion, "org.apache.hadoop:hadoop-streaming:" + toolVersion,
	}}
}

// wildcardListeners are the classes that listen on every interface regardless of the site files. They advertise
// their NodeManager's host name, which is localhost.
var wildcardListeners = []string{
	"org.apache.hadoop.mapred.ShuffleHandler",
	// A MapReduce ApplicationMaster's ports: for clients, for tasks and for the web.
	"org.apache.hadoop.mapreduce.v2.app.client.MRClientService",
	"org.apache.hadoop.mapred.TaskAttemptListenerImpl",
	"org.apache.hadoop.yarn.webapp.WebApps$Builder",
}

// defaultYARNVersion is the release of a YARN sandbox whose Options.Version is empty.
const defaultYARNVersion = "3.5.0"

// A distribution is a release installed in the user's cache directory, in the layout of Hadoop's tarball.
type distribution struct {
	version  string
	home     string
	java     jdk
	overlays []string // jars that precede Hadoop's on the classpath
	cdsFlags []string // JVM flags that record or use the class data archive
}

// Patterns for the jars that stay off the classpath, so that a job must ship them.
const (
	examplesJar  = "hadoop-*examples-*.jar"
	streamingJar = "hadoop-streaming-*.jar"
	toolsDir     = "tools/lib"
)

// jarLayout maps a jar to its directory under share/hadoop. The first matching pattern applies.
var jarLayout = []struct{ pattern, dir string }{
	{examplesJar, toolsDir},
	{streamingJar, toolsDir},
	{"jasper-*-5.5.12.jar", "unused"}, // conflicts with jsp-2.1, which contains a newer Jasper
	{"hadoop-core-*", "common"},
	{"hadoop-common-*", "common"},
	{"hadoop-hdfs-*", "hdfs"},
	{"hadoop-yarn-*", "yarn"},
	{"hadoop-mapreduce-*", "mapreduce"},
	{"*", "common/lib"},
}

func (d *distribution) getClasspath() string {
	return strings.Join(d.overlays, ":") + ":" + d.getBaseClasspath()
}

// getBaseClasspath returns Hadoop's jars without the overlays, in the order of YARN's and MapReduce's default classpaths.
func (d *distribution) getBaseClasspath() string {
	var entries []string
	for _, project := range []string{"common", "hdfs", "yarn", "mapreduce"} {
		dir := filepath.Join(d.home, "share", "hadoop", project)
		entries = append(entries, dir+"/*", dir+"/lib/*")
	}
	return strings.Join(entries, ":")
}

func (d *distribution) findToolJar(pattern string) string {
	pattern = filepath.Join(d.home, "share", "hadoop", toolsDir, pattern)
	if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
		return matches[0]
	}
	return pattern
}

// installDistribution returns the Hadoop distribution for kind, and downloads it on first use.
func installDistribution(ctx context.Context, kind Kind, options Options) (*distribution, error) {
	r, err := chooseRelease(kind, options)
	if err != nil {
		return nil, err
	}
	java, err := findJDK(ctx, cmp.Or(options.JavaHome, os.Getenv("JAVA_HOME")))
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	home := filepath.Join(cache, "jobdrop", "hadoop-"+r.version+"-"+computeFingerprint(r, jarLayout))
	if err := buildOnce(ctx, home, func(tempDir, result string) error { return r.fetchJars(ctx, tempDir, result) }); err != nil {
		return nil, err
	}
	d := &distribution{version: r.version, home: home, java: java}
	switch kind {
	case JobTracker:
		err = errors.Join(d.addClass(ctx, "OwnGroupOnly.java"), d.addClass(ctx, "InheritedSubject.java"),
			d.rewriteClasses(ctx, "subject", "org.apache.hadoop.security.UserGroupInformation"))
	case YARN:
		err = d.rewriteClasses(ctx, "loopback", wildcardListeners...)
	case SecureYARN:
		err = errors.Join(d.rewriteClasses(ctx, "loopback", wildcardListeners...), d.addClass(ctx, "SecureIOUtils.java"))
		kind = YARN // loads nearly the same classes
	}
	if err != nil {
		return nil, err
	}
	return d, d.enableClassDataSharing(ctx, kind)
}

func chooseRelease(kind Kind, options Options) (release, error) {
	switch {
	case kind == YARN || kind == SecureYARN:
		return yarnRelease(cmp.Or(options.Version, defaultYARNVersion)), nil
	case kind != JobTracker:
		return release{}, fmt.Errorf("unknown kind of sandbox %q: use %s, %s or %s", kind, JobTracker, YARN, SecureYARN)
	case options.HA || options.Version != "":
		return release{}, fmt.Errorf("a %s sandbox is Hadoop %s with no standby: use a %s sandbox for HA or another version", kind, hadoop1.version, YARN)
	}
	return hadoop1, nil
}

func (r release) fetchJars(ctx context.Context, tempDir, home string) error {
	slog.Info("fetching Hadoop with Maven, once", "version", r.version)
	var dependencies [][]string
	// Maven resolves a conflict between transitive dependencies in favour of the one declared first.
	for _, artifact := range r.artifacts {
		dependencies = append(dependencies, []string{"org.apache.hadoop", artifact, r.version})
	}
	for _, library := range r.libraries {
		dependencies = append(dependencies, strings.Split(library, ":"))
	}
	if err := renderTemplate(filepath.Join(tempDir, "pom.xml"), "pom.xml", dependencies, 0o644); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "-DincludeScope=runtime", "-DoutputDirectory=jars",
		"org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies")
	mvn.Dir = tempDir
	if _, err := RunCommand(mvn); err != nil {
		return err
	}
	jars, err := filepath.Glob(filepath.Join(tempDir, "jars", "*.jar"))
	for _, jar := range jars {
		dir := filepath.Join(home, "share", "hadoop", getJarDir(filepath.Base(jar)))
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Rename(jar, filepath.Join(dir, filepath.Base(jar))))
	}
	return err
}

func getJarDir(name string) string {
	for _, rule := range jarLayout {
		if matched, _ := filepath.Match(rule.pattern, name); matched {
			return rule.dir
		}
	}
	return ""
}
