package main

import (
	"crypto/rand"
	"encoding/hex"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

// bareClient does the minimum that the cluster requires of a client: it allocates a job id, writes four files
// from memory and submits. Its duration is the cluster's own cost.
type bareClient struct {
	*fixture
	settings *conf.Conf
	splits   split.Files
}

func (r *fixture) newBareClient() bareClient {
	settings := r.hadoop.Site.Clone()
	for name, value := range map[string]string{
		"mapred.mapper.new-api": "true", "mapreduce.job.map.class": mapperClass,
		"mapred.reducer.new-api": "true", "mapreduce.job.reduce.class": reducerClass,
		"mapred.output.key.class": "org.apache.hadoop.io.Text", "mapred.output.value.class": "org.apache.hadoop.io.IntWritable",
		"mapred.input.dir": r.hadoop.FS.URI() + smallInput,
	} {
		settings.Set(name, value)
	}
	plan := valueOrAbort(split.Compute(r.ctx, split.Request{FS: r.hadoop.FS, Generation: r.hadoop.Generation, Conf: settings, Inputs: []string{smallInput}}))
	return bareClient{r, settings, plan.Files}
}

func (c bareClient) submitJob() (hadoop.JobID, error) {
	id, err := c.hadoop.Scheduler.NewJobID(c.ctx)
	if err != nil {
		return id, err
	}
	token, dir := make([]byte, 16), path.Join(c.stagingDir, string(id))
	_, _ = rand.Read(token) // never fails
	job := &hadoop.Job{
		JobRef: hadoop.JobRef{ID: id, Token: hex.EncodeToString(token), Dir: dir},
		Conf:   c.settings.Clone(), Maps: smallJob.splits, Jar: &hadoop.FileInfo{Path: path.Join(dir, "job.jar")},
	}
	job.Conf.Set("mapred.output.dir", c.hadoop.FS.URI()+getOutputDir(string(id)))
	xml, err := c.hadoop.Scheduler.RenderJobXML(c.ctx, job)
	if err != nil {
		return id, err
	}
	if err := c.hadoop.FS.Mkdirs(c.ctx, dir, 0o700); err != nil {
		return id, err
	}
	var writes errgroup.Group
	write := func(info *hadoop.FileInfo, name string, content []byte) {
		writes.Go(func() (err error) {
			*info, err = c.createFile(path.Join(dir, name), content)
			return err
		})
	}
	write(job.Jar, "job.jar", c.jar)
	write(&job.XML, "job.xml", xml)
	write(&job.Split, "job.split", c.splits.Split)
	write(&job.SplitMeta, "job.splitmetainfo", c.splits.MetaInfo)
	if err := writes.Wait(); err != nil {
		return id, err
	}
	return id, c.hadoop.Scheduler.Submit(c.ctx, job)
}

// timeBurst submits the given number of small jobs, burstThreads at a time as the daemon does.
func (c bareClient) timeBurst(jobs int) sample {
	ids := make([]hadoop.JobID, jobs)
	var all errgroup.Group
	all.SetLimit(burstThreads)
	c.waitForIdleHost()
	startTime := time.Now()
	for i := range ids {
		all.Go(func() (err error) {
			ids[i], err = c.submitJob()
			return err
		})
	}
	abortOnError(all.Wait())
	return sample{duration: c.verifyBurstAccepted(ids).Sub(startTime)}
}
