package yarn

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const (
	masterPrefix          = "yarn.app.mapreduce.am."
	mapreduceClasspathKey = "mapreduce.application.classpath"
)

// openModules are the JVM options that MapReduce needs on JDK 17. The Java client emits a placeholder instead, which
// older NodeManagers pass to the shell as a redirection. The first option makes JDK 8 ignore the others.
const openModules = "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"

var (
	defaultYARNClasspath = []string{
		"$HADOOP_CONF_DIR",
		"$HADOOP_COMMON_HOME/share/hadoop/common/*", "$HADOOP_COMMON_HOME/share/hadoop/common/lib/*",
		"$HADOOP_HDFS_HOME/share/hadoop/hdfs/*", "$HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*",
		"$HADOOP_YARN_HOME/share/hadoop/yarn/*", "$HADOOP_YARN_HOME/share/hadoop/yarn/lib/*",
	}
	defaultMapReduceClasspath = []string{
		"$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/*", "$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/lib/*",
	}
)

// buildMasterCommand returns the shell command that starts the ApplicationMaster.
func buildMasterCommand(c *conf.Conf) (string, error) {
	logKB, err := c.Int(masterPrefix+"container.log.limit.kb", 0)
	if err != nil {
		return "", err
	}
	backups, err := c.Int(masterPrefix+"container.log.backups", 0)
	if err != nil {
		return "", err
	}
	log4j := "container-log4j.properties"
	if uri, err := url.Parse(c.Get("mapreduce.job.log4j-properties-file")); err == nil && uri.Path != "" {
		log4j = path.Base(uri.Path)
	}
	args := []string{
		"$JAVA_HOME/bin/java", "-Djava.io.tmpdir=$PWD/tmp", "-Dlog4j.configuration=" + log4j,
		"-Dyarn.app.container.log.dir=<LOG_DIR>", fmt.Sprint("-Dyarn.app.container.log.filesize=", logKB<<10),
	}
	appender := "CLA"
	if logKB > 0 && backups > 0 {
		appender = "CRLA"
		args = append(args, fmt.Sprint("-Dyarn.app.container.log.backups=", backups))
	}
	args = append(args,
		"-Dhadoop.root.logger="+c.GetOr(masterPrefix+"log.level", "INFO")+","+appender, "-Dhadoop.root.logfile=syslog",
		c.Get(masterPrefix+"admin-command-opts"), c.GetOr(masterPrefix+"command-opts", "-Xmx1024m"))
	if c.Bool("mapreduce.jvm.add-opens-as-default", true) {
		args = append(args, openModules)
	}
	args = append(args, "org.apache.hadoop.mapreduce.v2.app.MRAppMaster", "1><LOG_DIR>/stdout", "2><LOG_DIR>/stderr")
	return strings.Join(slices.DeleteFunc(args, func(word string) bool { return word == "" }), " "), nil
}

// environment holds a container's environment variables. Several values for one name are joined into a search path.
type environment map[string]string

func (env environment) add(name string, values ...string) {
	if previous, ok := env[name]; ok {
		values = append([]string{previous}, values...)
	}
	env[name] = strings.Join(values, ":")
}

func buildMasterEnvironment(c *conf.Conf) environment {
	env := environment{"SHELL": c.GetOr("mapreduce.admin.user.shell", "/bin/bash"), "LD_LIBRARY_PATH": "$PWD"}

	jobClasspath := []string{"job.jar/*", "job.jar/classes/", "job.jar/lib/*", "$PWD/*"}
	for _, library := range c.List(classpathKey) {
		jobClasspath = append(jobClasspath, "$PWD/"+path.Base(library))
	}
	jobClasspathVariable := "CLASSPATH"
	if c.Bool("mapreduce.job.classloader", false) {
		jobClasspathVariable = "APP_CLASSPATH"
	}
	env.add(jobClasspathVariable, "$PWD")
	if c.Bool("mapreduce.job.user.classpath.first", false) {
		env.add(jobClasspathVariable, jobClasspath...)
		env.add("CLASSPATH", getFrameworkClasspath(c)...)
	} else {
		env.add("CLASSPATH", getFrameworkClasspath(c)...)
		env.add(jobClasspathVariable, jobClasspath...)
	}

	env.addSetting(c, masterPrefix+"admin.user.env", "LD_LIBRARY_PATH={{HADOOP_COMMON_HOME}}/lib/native")
	env.addSetting(c, masterPrefix+"env", "")
	// On JDK 25 a new thread inherits no Subject, so an uber task acts as the JVM's login user.
	if user := c.Get("mapreduce.job.user.name"); user != "" {
		env["HADOOP_USER_NAME"] = submitter.EscapeForLaunchScript(user)
	}
	return env
}

func getFrameworkClasspath(c *conf.Conf) []string {
	getListOr := func(key string, fallback []string) []string {
		if list := c.List(key); len(list) > 0 {
			return list
		}
		return fallback
	}
	mapreduce := getListOr(mapreduceClasspathKey, defaultMapReduceClasspath)
	if c.Get(frameworkKey) != "" {
		return mapreduce
	}
	return slices.Concat(getListOr("yarn.application.classpath", defaultYARNClasspath), mapreduce)
}

var (
	assignmentPattern    = regexp.MustCompile(`^([A-Za-z_]\w*)=((?s).*)$`)
	shellVariablePattern = regexp.MustCompile(`\$[A-Za-z_]\w*`)
)

// addSetting adds the variables in key, as in A=1,B=2, and in key.NAME. Where the Java client would expand $NAME from
// its own environment, the reference is left for the node's shell.
func (env environment) addSetting(c *conf.Conf, key, fallback string) {
	variables := environment{}
	for item := range strings.SplitSeq(c.GetOr(key, fallback), ",") {
		if match := assignmentPattern.FindStringSubmatch(strings.TrimSpace(item)); match != nil {
			variables.add(match[1], match[2])
		}
	}
	maps.Copy(variables, getByPrefix(c, key+"."))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env.add(name, shellVariablePattern.ReplaceAllStringFunc(variables[name], func(reference string) string {
			if value, ok := env[reference[1:]]; ok {
				return value
			}
			return reference
		}))
	}
}

// getByPrefix returns the properties of c whose names start with prefix, keyed by the rest of the name.
func getByPrefix(c *conf.Conf, prefix string) map[string]string {
	found := map[string]string{}
	for name := range c.All() {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = c.Get(name)
		}
	}
	return found
}
