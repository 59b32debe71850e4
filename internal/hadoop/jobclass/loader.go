package jobclass

import (
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
)

// MaxInspectedBytes is the maximum total size of the class files that are read for one job.
const MaxInspectedBytes = 32 << 20

// class is a class file and the name of its jar.
type class struct {
	*classfile.Class
	jar string // "" for a Hadoop or JDK class, whose code is not available
}

// loader looks up classes in the same order as a task: Hadoop's first, then the job's.
type loader struct {
	path                  *jar.Classpath
	target                Target
	library, otherLibrary library

	classes     map[string]*class // nil for a class that was not found
	hierarchies map[string]*hierarchy
	bytesRead   int
	err         error // the first error in reading a class
}

func newLoader(path *jar.Classpath, target Target) *loader {
	l := &loader{path: path, target: target, classes: map[string]*class{}, hierarchies: map[string]*hierarchy{}}
	l.library, l.otherLibrary = getLibraries(target.Generation)
	return l
}

// preferLoadError returns l.err if a class could not be read, since err may result from that; otherwise err.
func (l *loader) preferLoadError(err error) error {
	if l.err != nil {
		return l.err
	}
	return err
}

// loadClass returns class name, or nil if it is unknown.
func (l *loader) loadClass(name string) *class {
	found, tried := l.classes[name]
	if !tried && l.err == nil {
		found, l.err = l.readClass(name)
		l.classes[name] = found
	}
	return found
}

func (l *loader) readClass(name string) (*class, error) {
	switch {
	case l.library[name] != nil:
		return &class{Class: l.library[name]}, nil
	case writableByJDKType[name] != "":
		return &class{Class: &classfile.Class{Name: name, Super: objectClass}}, nil
	case isJDKClass(name):
		return nil, nil
	}
	file, err := l.path.FindClass(name)
	if file == nil {
		return nil, err
	}
	if l.bytesRead += len(file.Bytes); l.bytesRead > MaxInspectedBytes {
		return nil, fault.New(fault.LimitExceeded, "the job's classes and their ancestors exceed %d MiB at %s", MaxInspectedBytes>>20, file.Name).
			WithHint("run the job from its own driver, with main")
	}
	parsed, err := classfile.Parse(file.Bytes)
	if err != nil {
		return nil, fault.New(fault.BadClass, "%s in %s is %v", file.Name, file.Jar, err).WithHint("build the jar again, with no resource filtering of class files")
	}
	if parsed.Name != file.Name {
		return nil, fault.New(fault.BadClass, "%s contains class %s at the path of %s", file.Jar, parsed.Name, file.Name).
			WithHint("build the jar from the root of the package directories, and name the class %s", parsed.Name)
	}
	return &class{parsed, file.Jar}, nil
}

// requireClass returns the hierarchy of class name, which the job sets under key for role r (nil for none). It
// returns an error if the cluster is certain not to load the class.
func (l *loader) requireClass(key, name string, r *role) (*hierarchy, error) {
	found := l.loadHierarchy(name)
	if len(found.chain) == 0 {
		return found, l.newNotFoundError(key, name, r)
	}
	for _, c := range found.chain {
		if clusterVersion := l.target.JavaVersion; clusterVersion > 0 && c.JavaVersion > clusterVersion {
			return nil, fault.New(fault.JavaVersion, "%s: %s in %s was compiled for Java %d, but the cluster runs Java %d", key, c.Name, c.jar, c.JavaVersion, clusterVersion).
				WithHint("compile it with javac --release %d", clusterVersion)
		}
	}
	return found, nil
}
