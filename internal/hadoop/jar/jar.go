// Package jar verifies the integrity of jars, and looks up classes in them as Hadoop's tasks do.
package jar

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
	"github.com/jobdrop/jobdrop/internal/fault"
)

const (
	classesDir   = "classes/"
	manifestPath = "META-INF/MANIFEST.MF"

	maxClassNameLen = 1024
)

// Jar is an open jar. It is not safe for concurrent use.
type Jar struct {
	file     *os.File
	outer    *index
	inner    []*index // the lib/*.jar opened so far; nil for an invalid jar
	tempFile *os.File // the inflated inner jars, concatenated

	innerEntries int64
}

// Open reads the central directory of the jar at path. Error messages refer to the jar as name.
func Open(name, path string) (*Jar, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", name, err)
	}
	j := &Jar{file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		j.outer, err = newIndex(name, file, size)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return j, nil
}

// Close releases the jar's files.
func (j *Jar) Close() error {
	if j.tempFile == nil {
		return j.file.Close()
	}
	return errors.Join(j.tempFile.Close(), j.file.Close())
}

// HasClass reports whether a task would find class if j were the job jar: at its root, under classes/ or in lib/*.jar.
// A nested class may be written with dots.
func (j *Jar) HasClass(class string) bool {
	_, name, _ := locateClass(j.listRoots(true), class)
	return name != ""
}

// locateClass returns the first of roots that has class, and its binary name, which is "" if no root has it.
func locateClass(roots iter.Seq2[classpathRoot, error], class string) (classpathRoot, string, error) {
	if len(class) > maxClassNameLen || strings.Contains(class, "/") {
		return classpathRoot{}, "", nil
	}
	for r, err := range roots {
		if err != nil {
			return classpathRoot{}, "", err
		}
		if name := r.resolveClass(class); name != "" {
			return r, name, nil
		}
	}
	return classpathRoot{}, "", nil
}

// listRoots yields the classpath elements of j. Hadoop unpacks only the job jar, so any other jar has one element.
func (j *Jar) listRoots(asJobJar bool) iter.Seq2[classpathRoot, error] {
	return func(yield func(classpathRoot, error) bool) {
		if !yield(classpathRoot{j.outer, ""}, nil) || !asJobJar || !yield(classpathRoot{j.outer, classesDir}, nil) {
			return
		}
		for i, entry := range j.outer.libraries {
			if i == len(j.inner) {
				inner, err := j.openInner(entry)
				if f := fault.As(err); f != nil && f.Code == fault.BadJar {
					inner = nil // Java skips it too
				} else if err != nil {
					yield(classpathRoot{}, err)
					return
				}
				j.inner = append(j.inner, inner)
			}
			if j.inner[i] != nil && !yield(classpathRoot{j.inner[i], ""}, nil) {
				return
			}
		}
	}
}

func (j *Jar) openInner(entry zipfile.Entry) (*index, error) {
	name := j.outer.name + "!/" + entry.Name
	reader := j.outer.file.NewReader()
	defer reader.Release()
	if err := reader.Start(entry); err != nil {
		return nil, zipfile.ConvertToFault(err, fault.BadJar, j.outer.name)
	}
	content := reader.GetStoredSection()
	if content == nil {
		var err error
		if content, err = j.inflateToTempFile(reader); err != nil {
			return nil, fmt.Errorf("unpack %s: %w", name, zipfile.ConvertToFault(err, fault.BadJar, j.outer.name))
		}
	}
	inner, err := newIndex(name, content, content.Size())
	if err != nil {
		return nil, err
	}
	inner.libraries = nil // Hadoop unpacks one level only
	if j.innerEntries += max(inner.file.GetEntryCount(), int64(len(inner.positions))); j.innerEntries > MaxEntries {
		return nil, newInnerLimitError(j.outer.name)
	}
	return inner, nil
}

// inflateToTempFile copies an inner jar to an unlinked temporary file, to keep it out of memory.
func (j *Jar) inflateToTempFile(content io.Reader) (*io.SectionReader, error) {
	if j.tempFile == nil {
		tempFile, err := os.CreateTemp("", "jobdrop-jar-")
		if err != nil {
			return nil, err
		}
		j.tempFile = tempFile
		if err := os.Remove(tempFile.Name()); err != nil {
			return nil, err
		}
	}
	start, err := j.tempFile.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(j.tempFile, content)
	return io.NewSectionReader(j.tempFile, start, size), err
}

var lineUnfolder = strings.NewReplacer("\r\n ", "", "\n ", "", "\r ", "", "\r\n", "\n", "\r", "\n")

// ReadMainClass returns the manifest's Main-Class, or "".
func (j *Jar) ReadMainClass() string {
	if !j.outer.hasEntry(manifestPath) {
		return ""
	}
	manifest, err := j.outer.readEntry(manifestPath)
	if err != nil {
		return ""
	}
	mainSection, _, _ := strings.Cut(lineUnfolder.Replace(string(manifest)), "\n\n")
	for line := range strings.Lines(mainSection) {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, "Main-Class") {
			return strings.ReplaceAll(strings.TrimSpace(value), "/", ".")
		}
	}
	return ""
}

// hadoopMarkerClasses has one class from each of the jars that every cluster provides.
var hadoopMarkerClasses = []string{
	"conf.Configuration",                           // hadoop-core, -common, -client-api
	"classification.InterfaceAudience",             // hadoop-annotations
	"security.authentication.client.Authenticator", // hadoop-auth
	"hdfs.DFSClient",                               // hadoop-hdfs-client
	"hdfs.server.namenode.NameNode",                // hadoop-hdfs
	"mapreduce.Job",                                // hadoop-mapreduce-client-core
	"mapreduce.v2.util.MRApps",                     // -common
	"mapreduce.v2.app.MRAppMaster",                 // -app
	"mapreduce.v2.hs.JobHistoryServer",             // -hs
	"mapred.YARNRunner",                            // -jobclient
	"mapred.ShuffleHandler",                        // -shuffle
	"yarn.conf.YarnConfiguration",                  // hadoop-yarn-api
	"yarn.client.api.YarnClient",                   // -client
	"yarn.ipc.YarnRPC",                             // -common
	"yarn.server.api.ResourceTracker",              // -server-common
	"yarn.server.nodemanager.NodeManager",          // -server-nodemanager
	"yarn.server.resourcemanager.ResourceManager",  // -server-resourcemanager
	"yarn.server.webproxy.WebAppProxy",             // -server-web-proxy
}

// IsHadoop reports whether j is one of Hadoop's own jars. A fat jar that contains both Hadoop and other code is not.
func (j *Jar) IsHadoop() bool {
	outer := classpathRoot{j.outer, ""}
	if !slices.ContainsFunc(hadoopMarkerClasses, func(class string) bool { return outer.hasEntry(outer.getEntryPath("org.apache.hadoop." + class)) }) {
		return false
	}
	for entry, err := range j.outer.file.Entries() {
		if class, ok := outer.parseClassName(entry.Name); err != nil || ok && !isHadoopClass(class) {
			return false
		}
	}
	return true
}

func isHadoopClass(class string) bool {
	rest, ok := strings.CutPrefix(class, "org.apache.hadoop.")
	project, _, _ := strings.Cut(rest, ".")
	return class == "module-info" || ok && !slices.Contains([]string{"examples", "streaming", "hbase", "hive"}, project)
}
