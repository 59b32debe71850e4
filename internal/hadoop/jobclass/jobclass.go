// Package jobclass analyzes a job's class files, to set the properties that a driver would set and to reject a job
// that is certain to fail. It never executes their code.
package jobclass

import (
	"fmt"
	"slices"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

// Roles are the classes named by a descriptor's short keys, before their API is known.
type Roles struct{ Mapper, Combiner, Reducer, Partitioner, InputFormat, OutputFormat string }

// Target describes the cluster that will run the job.
type Target struct {
	Generation        hadoop.Generation
	JavaVersion       int  // 0 if unknown
	HasUnreadableJars bool // the classpath has jars that cannot be read locally, so a class that is not found may still exist
}

// Analysis holds the results of analyzing a job's class files.
type Analysis struct {
	Inferred   map[string]string     // by short key, and "api"; for display
	Warnings   []string              // possible failures that are not certain
	Rules      map[string]split.Rule // by input format class
	NeedsJava  string                // why the splits or the output check must run in the cluster; "" if they need not
	FileInput  bool                  // the job needs input paths
	FileOutput bool                  // the job needs an output directory
}

// ListRequiredClasses returns the classes that job and roles name and that must be in the job's own jars, without duplicates and
// with the mapper first. Configure reports those that are missing.
func ListRequiredClasses(job *conf.Conf, roles Roles) []string {
	reducers, _ := job.Int(reducersKey, 1) // Configure reports an invalid value
	var names []string
	for _, r := range allRoles {
		switch short := r.getClass(roles); {
		case r.needsReducers && reducers == 0:
		case short != "":
			names = append(names, short)
		default:
			names = append(names, job.Get(r.newKey), job.Get(r.oldKey))
		}
		if r == mapper {
			for _, pair := range parsePathClasses(job, multipleMappersKey) {
				names = append(names, pair.class)
			}
		}
	}
	for _, pair := range parsePathClasses(job, multipleFormatsKey) {
		names = append(names, pair.class)
	}
	for _, s := range slices.Concat(mapOutput[:], jobOutput[:]) {
		names = append(names, job.Get(s.key))
	}
	for _, key := range listAuxiliaryKeys(reducers) {
		names = append(names, job.Get(key))
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated || isJDKClass(name) || isHadoopClass(name)
	})
}

// Configure completes job as a driver would: it sets each class by binary name under its API's property, sets both
// new-api flags, and sets the key and value classes that are unset. If the job is certain to fail, it returns a
// *fault.Error and may leave job partly modified.
func Configure(job *conf.Conf, roles Roles, path *jar.Classpath, target Target) (Analysis, error) {
	reducers, err := job.Int(reducersKey, 1)
	if err != nil {
		return Analysis{}, err
	}
	in := &inspection{
		loader:      newLoader(path, target),
		job:         job,
		reducers:    reducers,
		roleClasses: map[*role]*roleClass{},
		Analysis:    Analysis{Inferred: map[string]string{}, Rules: map[string]split.Rule{}},
	}
	for _, step := range []func() error{
		func() error { return in.resolveRoles(roles) },
		in.findSources, in.checkAuxiliaryClasses, in.inferTypes, in.analyzeFormats,
	} {
		if err := in.preferLoadError(step()); err != nil {
			return Analysis{}, err
		}
	}
	return in.Analysis, nil
}

// CheckMain returns an error if the driver class is certain to fail at startup.
func CheckMain(class string, path *jar.Classpath, target Target) error {
	l := newLoader(path, target)
	return l.preferLoadError(l.checkMain(class))
}

func (l *loader) checkMain(name string) error {
	driver, err := l.requireClass("main", name, nil)
	if err != nil {
		return err
	}
	main, owner := driver.findMethod("main", "([Ljava/lang/String;)V")
	if main == nil && !driver.chainComplete || driver.isLibrary() {
		return nil
	}
	if main == nil || !main.Flags.Has(classfile.Public|classfile.Static) {
		return fault.New(fault.BadClass, "main: %s has no public static void main(String[])", driver.name).
			WithHint("name the class that you give to hadoop jar")
	}
	checker := newLinkChecker(l, driver)
	if checker.alwaysFails(main, owner) {
		return checker.newLinkError("main")
	}
	return nil
}

// inspection holds the state of one call of Configure.
type inspection struct {
	*loader
	Analysis
	job      *conf.Conf
	reducers int64

	mapAPI, outputAPI api
	roleClasses       map[*role]*roleClass // nil where Hadoop's default applies
	sources           []source
}

func (in *inspection) addWarning(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(in.Warnings, warning) {
		in.Warnings = append(in.Warnings, warning)
	}
}

// checkAuxiliaryClasses resolves the classes that tasks load in addition to those of the roles.
func (in *inspection) checkAuxiliaryClasses() error {
	for _, key := range listAuxiliaryKeys(in.reducers) {
		name := in.job.Get(key)
		// Some distributions set their own committer in the site files.
		if name == "" || isHadoopClass(name) || key == committerKey && in.loadClass(name) == nil {
			continue
		}
		helper, err := in.requireClass(key, name, nil)
		if err != nil {
			return err
		}
		in.job.Set(key, helper.name)
	}
	return nil
}
