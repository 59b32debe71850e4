package jar

import (
	"hash/maphash"
	"io"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/archive/zipfile"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// MaxClassBytes is the maximum size of a class file or manifest that is read.
const MaxClassBytes = 16 << 20

// Limits on the total of a job jar's lib/*.jar. These jars also share one MaxEntries limit.
const (
	MaxInnerJars  = 10_000
	MaxInnerBytes = 2 << 30
)

// innerJarPattern matches the entries that tasks add to their classpath after unpacking the job jar.
var innerJarPattern = regexp.MustCompile(`^lib/[^/]{1,251}\.(jar|JAR)$`)

var hashSeed = maphash.MakeSeed()

// index looks up the entries of one zip file. It stores hashes instead of names, which make up most of a fat jar's
// central directory.
type index struct {
	name      string
	file      *zipfile.File
	positions map[uint64]int64
	libraries []zipfile.Entry // lib/*.jar
}

func newIndex(name string, r io.ReaderAt, size int64) (*index, error) {
	file, err := zipfile.Open(r, size)
	if err != nil {
		return nil, zipfile.ConvertToFault(err, fault.BadJar, name)
	}
	x := &index{name: name, file: file, positions: make(map[uint64]int64, min(file.GetEntryCount(), size/64, MaxEntries))}
	var innerBytes int64
	err = walkEntries(name, file, func(entry zipfile.Entry) error {
		x.positions[maphash.String(hashSeed, entry.Name)] = entry.Position
		if !strings.HasPrefix(entry.Name, "lib/") || !innerJarPattern.MatchString(entry.Name) {
			return nil
		}
		x.libraries = append(x.libraries, entry)
		if innerBytes += entry.Size; len(x.libraries) > MaxInnerJars || innerBytes > MaxInnerBytes {
			return newInnerLimitError(name)
		}
		return nil
	})
	return x, zipfile.ConvertToFault(err, fault.BadJar, name)
}

func newInnerLimitError(name string) error {
	return fault.New(fault.LimitExceeded, "lib/ in %s contains more than %d jars, %d GiB or %d entries", name, MaxInnerJars, MaxInnerBytes>>30, MaxEntries).
		WithHint("move the libraries to tmpjars")
}

func (x *index) hasEntry(path string) bool {
	_, ok := x.positions[maphash.String(hashSeed, path)]
	return ok
}

// readEntry returns the content of the entry at path, which must exist.
func (x *index) readEntry(path string) (content []byte, err error) {
	defer func() { err = zipfile.ConvertToFault(err, fault.BadJar, x.name) }()
	entry, err := x.file.ReadEntryAt(x.positions[maphash.String(hashSeed, path)])
	if err != nil {
		return nil, err
	}
	if entry.Size > MaxClassBytes {
		return nil, fault.New(fault.LimitExceeded, "%s in %s is larger than %d MiB", path, x.name, MaxClassBytes>>20).WithHint("build the jar again")
	}
	reader := x.file.NewReader()
	defer reader.Release()
	if err := reader.Start(entry); err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// classpathRoot is one element of a task's classpath: a zip file, or a directory in one.
type classpathRoot struct {
	*index
	dirPrefix string
}

// resolveClass returns the binary name of class in r, or "" if r lacks it. The last dots of class may stand for
// the $ separators of nested classes.
func (r classpathRoot) resolveClass(class string) string {
	for !r.hasEntry(r.getEntryPath(class)) {
		dot := strings.LastIndexByte(class, '.')
		if dot < 0 {
			return ""
		}
		class = class[:dot] + "$" + class[dot+1:]
	}
	return class
}

func (r classpathRoot) getEntryPath(class string) string {
	return r.dirPrefix + strings.ReplaceAll(class, ".", "/") + ".class"
}

// parseClassName is the inverse of getEntryPath.
func (r classpathRoot) parseClassName(path string) (string, bool) {
	path, hasPrefix := strings.CutPrefix(path, r.dirPrefix)
	path, isClass := strings.CutSuffix(path, ".class")
	if !hasPrefix || !isClass || strings.HasPrefix(path, classesDir) || strings.HasPrefix(path, "META-INF/") {
		return "", false
	}
	return strings.ReplaceAll(path, "/", "."), true
}
