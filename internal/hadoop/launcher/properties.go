package launcher

import (
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// launcherProperties configure a job that runs the launcher once and has no output.
var launcherProperties = map[string]string{
	"mapred.mapper.new-api":      "false",
	"mapred.reducer.new-api":     "false",
	"mapred.map.runner.class":    "jobdrop.Launcher",
	"mapred.input.format.class":  "jobdrop.NoInput",
	"mapred.output.format.class": "org.apache.hadoop.mapred.lib.NullOutputFormat",
	"mapreduce.job.maps":         "1",
	"mapreduce.job.reduces":      "0",
	"mapreduce.job.classloader":  "false",
	"mapreduce.task.profile":     "false",

	"mapreduce.map.maxattempts":         "1",
	"mapreduce.map.speculative":         "false",
	"mapreduce.map.failures.maxpercent": "0",
	"mapreduce.map.skip.maxrecords":     "0",
	"mapreduce.am.max-attempts":         "1",

	"mapreduce.job.ubertask.enable":   "true",
	"mapreduce.job.ubertask.maxmaps":  "1",
	"mapreduce.job.ubertask.maxbytes": "1",
	"mapreduce.map.cpu.vcores":        "1",
}

// The lists below are of prefixes of canonical names.

// userWorkKeys configure the user's job. In a launcher job they would make the cluster load the user's classes, write
// to the output directory or send the end notification.
var userWorkKeys = []string{
	"mapred.mapper.class", "mapred.combiner.class", "mapred.reducer.class", "mapred.partitioner.class",
	"mapred.output.committer.class",
	"mapreduce.job.map.class", "mapreduce.job.combine.class", "mapreduce.job.reduce.class", "mapreduce.job.partitioner.class",
	"mapreduce.job.inputformat.class", "mapreduce.job.outputformat.class", "mapreduce.job.output.", "mapreduce.map.output.",
	"mapreduce.input.", "mapreduce.output.", "mapreduce.outputcommitter.", "hadoop.job.history.user.location",
	"mapreduce.job.end-notification.url", "mapreduce.map.debug.script",
}

// stagingKeys belong to one submission. The launcher sets the client's own
// tmpjars, tmpfiles and tmparchives from what was staged for it.
var stagingKeys = []string{
	hadoop.TokenKey, "tmpjars", "tmpfiles", "tmparchives", "mapreduce.job.cache.", "mapreduce.job.classpath.",
}

// validatedKeys were validated before the splitter ran, so its classes may not change them.
var validatedKeys = slices.Concat(stagingKeys, []string{
	"jobdrop.", "fs.default", "dfs.", "yarn.", "hadoop.", "mapreduce.jobtracker.", "mapreduce.jobhistory.",
	"mapreduce.application.", "mapreduce.job.hdfs-servers", "mapreduce.job.credentials.", "mapreduce.job.user.name",
	"mapreduce.job.queuename", "mapreduce.job.tags", "mapreduce.job.dir", "mapreduce.job.jar",
	"mapreduce.output.fileoutputformat.outputdir",
})

func unsetByPrefix(c *conf.Conf, prefixes []string) {
	for name := range c.All() {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			c.Unset(name)
		}
	}
}
