package yarn

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// The values of LocalResourceType and LocalResourceVisibility.
const (
	typeArchive, typeFile, typePattern                         = 1, 2, 3
	visibilityPublic, visibilityPrivate, visibilityApplication = 1, 2, 3
)

var priorities = map[string]int64{"DEFAULT": 0, "VERY_LOW": 1, "LOW": 2, "NORMAL": 3, "HIGH": 4, "VERY_HIGH": 5}

// buildSubmissionContext returns the ApplicationSubmissionContext of a job that has been passed to RenderJobXML.
func buildSubmissionContext(job *hadoop.Job, id appID, credentials []byte) (pb.Builder, error) {
	c := job.Conf
	launch, err := buildLaunchContext(job, credentials)
	if err != nil {
		return nil, err
	}
	request, err := buildMasterRequest(job)
	if err != nil {
		return nil, err
	}
	attempts, err := c.Int(maxAttemptsKey, 2)
	if err != nil {
		return nil, err
	}
	m := pb.New().
		Message(1, id.encode()).
		String(2, c.GetOr("mapreduce.job.name", "N/A")).
		String(3, getQueueName(c)).
		Message(5, launch).
		Bool(6, c.Bool("mapreduce.job.complete.cancel.delegation.tokens", true)).
		Int(8, attempts).
		String(10, applicationType).
		Message(17, request)
	for _, tag := range append(c.List(tagsKey), formatTag(job.JobRef)) {
		m = m.String(12, strings.ToLower(tag))
	}
	if label := c.Get("mapreduce.job.node-label-expression"); label != "" {
		m = m.String(16, label)
	}
	if name := c.Get("mapreduce.job.priority"); name != "" {
		priority, named := priorities[strings.ToUpper(name)]
		if !named {
			if priority, err = strconv.ParseInt(name, 10, 32); err != nil {
				return nil, fault.New(fault.BadDescriptor, "mapreduce.job.priority is %q", name).WithHint("give VERY_LOW, LOW, NORMAL, HIGH, VERY_HIGH or a number")
			}
		}
		m = m.Message(4, pb.New().Int(1, priority))
	}
	if name := c.Get("mapreduce.job.reservation.id"); name != "" {
		var epoch, serial int64
		if _, err := fmt.Sscanf(name, "reservation_%d_%d", &epoch, &serial); err != nil {
			return nil, fault.New(fault.BadDescriptor, "mapreduce.job.reservation.id is %q", name).WithHint("give an id such as reservation_1798761600000_0001")
		}
		m = m.Message(15, pb.New().Int(1, serial).Int(2, epoch))
	}
	return m, nil
}

// buildMasterRequest returns the ResourceRequest for the ApplicationMaster's container, on any node.
func buildMasterRequest(job *hadoop.Job) (pb.Builder, error) {
	const localityKey = "mapreduce.job.am.strict-locality"
	if job.Conf.Get(localityKey) != "" {
		return nil, fault.New(fault.Unsupported, "%s is not supported", localityKey).WithHint("use mapreduce.job.am.node-label-expression")
	}
	master, task, err := readContainerSizes(job.Conf)
	if job.Driver && job.Conf.Bool(uberKey, false) {
		master.memoryMB += task.memoryMB // the driver's JVM runs beside the ApplicationMaster's
	}
	request := pb.New().
		Message(1, pb.New().Int(1, 0)).
		String(2, "*").
		Message(3, pb.New().Int(1, master.memoryMB).Int(2, master.cores)).
		Int(4, 1).
		Bool(5, true)
	if label := job.Conf.Get("mapreduce.job.am.node-label-expression"); label != "" {
		request = request.String(6, label)
	}
	return request, err
}

func buildLaunchContext(job *hadoop.Job, credentials []byte) (pb.Builder, error) {
	const view, modify = 1, 2
	c := job.Conf
	m, err := buildLocalResources(job)
	if err != nil {
		return nil, err
	}
	m = m.Bytes(2, credentials)
	env := buildMasterEnvironment(c)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		m = m.Message(4, pb.New().String(1, name).String(2, env[name]))
	}
	command, err := buildMasterCommand(c)
	return m.String(5, command).
		Message(6, pb.New().Int(1, view).String(2, getACL(c, "mapreduce.job.acl-view-job"))).
		Message(6, pb.New().Int(1, modify).String(2, getACL(c, "mapreduce.job.acl-modify-job"))), err
}

// getACL returns the ACL in key. It keeps a leading space, which means that the names after it are groups.
func getACL(c *conf.Conf, key string) string {
	list := c.Get(key)
	if raw, _ := c.GetRaw(key); list == "" || strings.HasPrefix(raw, " ") {
		return " " + list
	}
	return list
}

// buildLocalResources returns a launch context that has only the files that the ApplicationMaster needs.
func buildLocalResources(job *hadoop.Job) (pb.Builder, error) {
	c := job.Conf
	hdfs, err := url.Parse(c.Get("fs.defaultFS"))
	if err != nil {
		return nil, err
	}
	port := int64(-1) // a nameservice has none, and a missing field would read as port 0
	if n, err := strconv.ParseInt(hdfs.Port(), 10, 32); err == nil {
		port = n
	}
	newResource := func(path string, size, modified, kind, visibility int64) pb.Builder {
		location := pb.New().String(1, hdfs.Scheme).String(2, hdfs.Hostname()).Int(3, port).String(4, path)
		return pb.New().Message(1, location).Int(2, size).Int(3, modified).Int(4, kind).Int(5, visibility)
	}
	newJobResource := func(file hadoop.FileInfo, kind int64) pb.Builder {
		return newResource(file.Path, file.Size, file.Modified.UnixMilli(), kind, visibilityApplication)
	}

	var m pb.Builder
	add := func(link string, r pb.Builder) { m = m.Message(1, pb.New().String(1, link).Message(2, r)) }
	add("job.xml", newJobResource(job.XML, typeFile))
	add("jobSubmitDir/job.split", newJobResource(job.Split, typeFile))
	add("jobSubmitDir/job.splitmetainfo", newJobResource(job.SplitMeta, typeFile))
	if job.Jar != nil {
		add("job.jar", newJobResource(*job.Jar, typePattern).String(6, c.GetOr("mapreduce.job.jar.unpack.pattern", `(?:classes/|lib/).*`)))
	}

	// The lists are read from job.Conf, so that they equal those that the tasks get.
	for _, cache := range []struct {
		key  string
		kind int64
	}{{"mapreduce.job.cache.archives", typeArchive}, {"mapreduce.job.cache.files", typeFile}} {
		sizes, times, public := c.List(cache.key+".filesizes"), c.List(cache.key+".timestamps"), c.List(cache.key+".visibilities")
		for i, item := range c.List(cache.key) {
			uri, err := url.Parse(item)
			if err != nil {
				return nil, err
			}
			size, _ := strconv.ParseInt(sizes[i], 10, 64)
			modified, _ := strconv.ParseInt(times[i], 10, 64)
			visibility := int64(visibilityPrivate)
			if public[i] == "true" {
				visibility = visibilityPublic
			}
			add(uri.Fragment, newResource(uri.Path, size, modified, cache.kind, visibility))
		}
	}
	return m, nil
}
