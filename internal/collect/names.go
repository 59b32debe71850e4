package collect

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// An entry file is a bundle's descriptor or archive. Control files are entry files, markers and cancel files.
var (
	archiveSuffixes = []string{bundle.ZipSuffix, bundle.TarSuffix}
	entrySuffixes   = slices.Concat(addPrefix(".", bundle.DescriptorNames), addPrefix("/", bundle.DescriptorNames), archiveSuffixes)
	controlSuffixes = slices.Concat(entrySuffixes, []string{bundle.ReadySuffix, bundle.CancelSuffix})
	FlagSuffixes    = []string{bundle.SucceededSuffix, bundle.FailedSuffix}
	resultSuffixes  = []string{bundle.ReceiptSuffix, bundle.SucceededSuffix, bundle.FailedSuffix, bundle.OutputSuffix, bundle.OutputTextSuffix}
)

// OwnerFileName is the file that says which journal serves a drop directory.
const OwnerFileName = ".jobdrop"

// misnamedSuffix pairs a common wrong suffix of an entry file with the correct one.
type misnamedSuffix struct {
	actual, expected string
	needsJar         bool // the suffix is so common that it counts only beside NAME.jar or NAME.ready
}

var misnamedSuffixes = []misnamedSuffix{
	{".job.toml.txt", ".job.toml", false}, {".job.properties.txt", ".job.properties", false}, {".job.xml.txt", ".job.xml", false},
	{".job.tgz", bundle.TarSuffix, false}, {".job.txt", ".job.toml", false}, {".job", ".job.toml", false},
	{".toml", ".job.toml", true}, {".properties", ".job.properties", true}, {".xml", ".job.xml", true},
}

func addPrefix(prefix string, names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = prefix + name
	}
	return all
}

// HasSuffix reports whether file ends in one of suffixes, in any letter case.
func HasSuffix(file string, suffixes ...string) bool {
	_, found := bundle.CutSuffix(file, suffixes...)
	return found
}

// IsResultFile reports whether file is named as a receipt, a flag or a fetched output.
func IsResultFile(file string) bool {
	return slices.ContainsFunc(resultSuffixes, func(suffix string) bool { return strings.HasSuffix(file, suffix) })
}

// IsArchivePath reports whether file is named as an archive bundle.
func IsArchivePath(file string) bool { return HasSuffix(file, archiveSuffixes...) }

// IsJar reports whether file is named as a jar.
func IsJar(file string) bool { return HasSuffix(file, ".jar") }

// ParseControlFile returns the name of the bundle whose entry file, marker or cancel file is file.
func ParseControlFile(file string) (name string, ok bool) {
	name, ok = bundle.CutSuffix(file, controlSuffixes...)
	return name, ok && !strings.Contains(name, "/")
}

// GuessBundleNames returns the names of the bundles that file may belong to, from its path alone.
func GuessBundleNames(file string) []string {
	if name, ok := ParseControlFile(file); ok {
		return []string{name}
	}
	if topName, _, nested := strings.Cut(file, "/"); nested {
		return []string{topName}
	}
	if name, ok := bundle.CutSuffix(file, ".jar"); ok {
		return []string{name}
	}
	for _, suffix := range misnamedSuffixes {
		if name, ok := bundle.CutSuffix(file, suffix.actual); ok {
			return []string{name}
		}
	}
	return []string{file} // it may be a directory bundle
}

// CaseIndex records the control files whose suffix is not in lower case, so that finding a bundle's control files
// never requires a listing of the drop directory.
type CaseIndex struct {
	mu            sync.Mutex
	pathsByBundle map[string][]string
}

// Record adds file if it is a control file whose suffix is not in lower case.
func (index *CaseIndex) Record(file string) {
	name, ok := ParseControlFile(file)
	if suffix := file[len(name):]; !ok || suffix == strings.ToLower(suffix) {
		return
	}
	index.mu.Lock()
	defer index.mu.Unlock()
	if index.pathsByBundle == nil {
		index.pathsByBundle = map[string][]string{}
	}
	if !slices.Contains(index.pathsByBundle[name], file) {
		index.pathsByBundle[name] = append(index.pathsByBundle[name], file)
	}
}

// ListPaths returns the recorded control files of the bundle name, and removes those that no longer exist.
func (index *CaseIndex) ListPaths(dir *safedir.Dir, name string) []string {
	index.mu.Lock()
	defer index.mu.Unlock()
	files := slices.DeleteFunc(index.pathsByBundle[name], func(file string) bool {
		_, err := dir.Stat(file)
		return errors.Is(err, fs.ErrNotExist)
	})
	if len(files) == 0 {
		delete(index.pathsByBundle, name)
		return nil
	}
	index.pathsByBundle[name] = files
	return slices.Clone(files)
}

// ControlFiles holds the control files of one bundle. A missing file has an empty Path.
type ControlFiles struct {
	EntryFiles     []safedir.Entry
	Marker, Cancel safedir.Entry
}

// FindControlFiles checks the lower-case paths of the bundle name's control files, and otherPaths.
func FindControlFiles(dir Directory, name string, otherPaths []string) (ControlFiles, error) {
	var found ControlFiles
	files := append(addPrefix(name, controlSuffixes), otherPaths...)
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		stat, err := dir.Stat(file)
		// A symbolic link or an unreadable directory called name is not a bundle, and may be anything else.
		if errors.Is(err, fs.ErrNotExist) || fault.As(err) != nil || errors.Is(err, fs.ErrPermission) && path.Dir(file) != "." {
			continue
		} else if err != nil {
			return found, err
		}
		switch entry := (safedir.Entry{Path: file, FileStat: stat}); {
		case HasSuffix(file, bundle.ReadySuffix):
			found.Marker = SelectNewer(found.Marker, entry)
		case HasSuffix(file, bundle.CancelSuffix):
			found.Cancel = SelectNewer(found.Cancel, entry)
		// A case-insensitive file system returns one file for two paths.
		case !slices.ContainsFunc(found.EntryFiles, func(entryFile safedir.Entry) bool { return entryFile.FileStat == stat }):
			found.EntryFiles = append(found.EntryFiles, entry)
		}
	}
	return found, nil
}

// SelectNewer returns the entry with the later ctime, a if they are equal, and b if a is missing.
func SelectNewer(a, b safedir.Entry) safedir.Entry {
	if a.Path != "" && a.Ctime >= b.Ctime {
		return a
	}
	return b
}

// MayBeMisnamed reports whether file has a suffix that FindMisnamedEntryFile checks.
func MayBeMisnamed(file string) bool {
	return slices.ContainsFunc(misnamedSuffixes, func(suffix misnamedSuffix) bool { return HasSuffix(file, suffix.actual) }) || HasSuffix(file, ".txt") && strings.Contains(file, "/job.")
}

// FindMisnamedEntryFile returns a file that was evidently intended as the entry file of name, and an error with the
// correct name.
func FindMisnamedEntryFile(dir *safedir.Dir, name string) (safedir.Entry, *fault.Error) {
	exists := func(file string) bool {
		_, err := dir.Stat(file)
		return err == nil
	}
	isIntended := exists(name+".jar") || exists(name+".JAR") || exists(name+bundle.ReadySuffix)
	var candidates [][2]string
	for _, suffix := range misnamedSuffixes {
		if isIntended || !suffix.needsJar {
			candidates = append(candidates, [2]string{name + suffix.actual, name + suffix.expected}, [2]string{name + strings.ToUpper(suffix.actual), name + suffix.expected})
		}
	}
	for _, descriptor := range bundle.DescriptorNames {
		expected := path.Join(name, descriptor)
		candidates = append(candidates, [2]string{path.Join(name, name+"."+descriptor), expected}, [2]string{expected + ".txt", expected})
		if name == "job" {
			candidates = append(candidates, [2]string{descriptor, "NAME." + descriptor})
		}
	}
	for _, candidate := range candidates {
		if stat, err := dir.Stat(candidate[0]); err == nil && stat.IsRegular() {
			return safedir.Entry{Path: candidate[0], FileStat: stat},
				fault.New(fault.MisnamedBundle, "%s is not named as a bundle", candidate[0]).WithHint("rename it to %s", candidate[1])
		}
	}
	return safedir.Entry{}, nil
}
