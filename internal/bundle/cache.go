package bundle

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// The list properties that DistributedCache and Job.addCacheFile write.
const (
	cacheFilesKey        = "mapreduce.job.cache.files"
	cacheArchivesKey     = "mapreduce.job.cache.archives"
	classpathFilesKey    = "mapreduce.job.classpath.files"
	classpathArchivesKey = "mapreduce.job.classpath.archives"
)

var (
	// stagedPath matches a job's directory, and jobdrop's cache of libraries by digest.
	stagedPath = regexp.MustCompile(`/\.staging/|/job_\w+_\d+/|jobdrop.*/[0-9a-f]{64}\b`)
	digestName = regexp.MustCompile(`^[0-9a-f]{64}\b`)
	hdfsPrefix = regexp.MustCompile(`^hdfs://[^/]*`)
	// libraryLink matches the name under which jobdrop puts a library on YARN's classpath.
	libraryLink = regexp.MustCompile(`^jobdrop-\d+-(.+)\.zip$`)
)

// isStaged reports whether a path is a copy that an earlier run made.
func (r *resolver) isStaged(text string) bool {
	return r.origin.earlierRun && stagedPath.MatchString(text)
}

// readCache adds the entries of the distributed cache to the job's lists.
func (r *resolver) readCache(job *Job) {
	onClasspath := map[string]bool{}
	for _, name := range []string{classpathFilesKey, classpathArchivesKey} {
		if e := r.getEffectiveEntry(name); e != nil {
			// Hadoop 1 joins bare paths with the sender's path separator.
			for _, item := range r.getItems(e) {
				for part := range strings.FieldsFuncSeq(item, func(c rune) bool { return c == ':' || c == ';' }) {
					onClasspath[path.Base(part)] = true
				}
			}
		}
	}
	listed := map[Ref]bool{}
	for _, refs := range [][]Ref{job.Tmpjars, job.Tmpfiles, job.Tmparchives} {
		for _, known := range refs {
			listed[getRefIdentity(known)] = true
		}
	}
	for _, cache := range []struct {
		name, tmp string
		refs      *[]Ref
	}{{cacheFilesKey, "tmpfiles", &job.Tmpfiles}, {cacheArchivesKey, "tmparchives", &job.Tmparchives}} {
		e := r.getEffectiveEntry(cache.name)
		if e == nil {
			continue
		}
		for _, item := range r.getItems(e) {
			file, staged := r.resolveCacheEntry(e, item)
			refs, tmp := cache.refs, cache.tmp
			if isLibrary(file.Path) && (onClasspath[path.Base(file.Path)] || onClasspath[file.Link]) {
				refs, tmp = &job.Tmpjars, "tmpjars"
				link := libraryLink.ReplaceAllString(file.Link, "${1}.jar")
				if file.Link = ""; staged && digestName.MatchString(file.Path) && isLibrary(link) {
					file.Path = link
				}
			}
			// A staged copy is skipped if the original list (tmp) is set, or if it is the libjars/* pattern.
			if staged && (r.getEntry(tmp) != nil || file.Pattern) || listed[getRefIdentity(file)] || r.isFramework(file) {
				continue
			}
			listed[getRefIdentity(file)] = true
			*refs = append(*refs, file)
		}
	}
}

// resolveCacheEntry resolves one URI. A copy that an earlier run staged refers to the bundle's file with that base
// name.
func (r *resolver) resolveCacheEntry(e *entry, item string) (file Ref, staged bool) {
	text, link := r.cutLink(e, item)
	switch staged = r.isStaged(text); {
	case staged:
		file = r.newBaseNameRef(e, decodePercent(hdfsPrefix.ReplaceAllString(text, "")))
	case isSenderPath(text) && r.isExpanded(e, text, false):
		file = r.newBaseNameRef(e, text)
	case r.isExpanded(e, text, true):
		file = newRef(e, OnCluster, r.resolveClusterPath(e, decodePercent(text)))
	default:
		file = Ref{Key: e.key, Location: OnCluster, Path: text}
	}
	if link != path.Base(file.Path) {
		file.Link = link
	}
	return file, staged
}

func getRefIdentity(file Ref) Ref {
	return Ref{Location: file.Location, Path: file.Path, Origin: file.Origin, Link: cmp.Or(file.Link, path.Base(file.Path))}
}

func isLibrary(file string) bool {
	extension := strings.ToLower(path.Ext(file))
	return extension == ".jar" || extension == ".zip"
}

// isFramework reports whether an earlier submitter added file: it is Hadoop itself.
func (r *resolver) isFramework(file Ref) bool {
	framework, _, _ := strings.Cut(r.scope.Get("mapreduce.application.framework.path"), "#")
	return r.origin.earlierRun && file.Location == OnCluster && path.Base(framework) == path.Base(file.Path)
}
