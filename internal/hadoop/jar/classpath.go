package jar

import (
	"errors"
	"iter"
)

// File is a local jar file.
type File struct {
	Name string // for messages
	Path string
}

// Classpath holds the jars of a job, in the order in which its tasks search them. A jar is opened only when a
// search reaches it. It is not safe for concurrent use.
type Classpath struct {
	files     []File
	hasJobJar bool
	opened    []*Jar // a prefix of files
}

// NewClasspath returns a Classpath without opening any jar. job is the zero File if the job has no jar.
func NewClasspath(job File, libraries ...File) *Classpath {
	if job.Path == "" {
		return &Classpath{files: libraries}
	}
	return &Classpath{files: append([]File{job}, libraries...), hasJobJar: true}
}

// Close closes the jars that were opened.
func (p *Classpath) Close() error {
	var errs []error
	for _, j := range p.opened {
		errs = append(errs, j.Close())
	}
	p.opened = nil
	return errors.Join(errs...)
}

// Class is a class file.
type Class struct {
	Name  string // the binary name
	Jar   string // the name of the jar that holds it
	Bytes []byte
}

// FindClass returns a class, or nil if no jar has it. A nested class may be written with dots.
func (p *Classpath) FindClass(class string) (*Class, error) {
	r, name, err := locateClass(p.listRoots, class)
	if name == "" {
		return nil, err
	}
	content, err := r.readEntry(r.getEntryPath(name))
	if err != nil {
		return nil, err
	}
	return &Class{Name: name, Jar: r.name, Bytes: content}, nil
}

// ListClassNames yields the binary name of every class, up to the first jar that cannot be read.
func (p *Classpath) ListClassNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for r, err := range p.listRoots {
			if err != nil {
				return
			}
			for entry, err := range r.file.Entries() {
				if err != nil {
					return
				}
				if class, ok := r.parseClassName(entry.Name); ok && !yield(class) {
					return
				}
			}
		}
	}
}

func (p *Classpath) listRoots(yield func(classpathRoot, error) bool) {
	for i, file := range p.files {
		if i == len(p.opened) {
			j, err := Open(file.Name, file.Path)
			if err != nil {
				yield(classpathRoot{}, err)
				return
			}
			p.opened = append(p.opened, j)
		}
		for r, err := range p.opened[i].listRoots(i == 0 && p.hasJobJar) {
			if !yield(r, err) {
				return
			}
		}
	}
}
