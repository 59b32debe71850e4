package jobclass

import (
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

// maxFollowedCalls limits the analysis of one class. Calls beyond it are assumed to link.
const maxFollowedCalls = 1000

// linkErrors are the exception classes whose handlers catch the error of a call that does not link.
var linkErrors = []string{"java.lang.Throwable", "java.lang.Error", "java.lang.LinkageError", "java.lang.IncompatibleClassChangeError"}

// linkChecker finds calls that were compiled against the other Hadoop generation. Hadoop 2 changed Counter,
// JobContext and others from classes to interfaces, and the JVM rejects such a call, but only when it is executed.
type linkChecker struct {
	*loader
	subject       *hierarchy
	resultCache   map[*classfile.Method]bool
	followedCount int

	call   classfile.Call // the last incompatible call found
	caller *class
	method string
}

func newLinkChecker(l *loader, subject *hierarchy) *linkChecker {
	return &linkChecker{loader: l, subject: subject, resultCache: map[*classfile.Method]bool{}}
}

// checkLinks returns an error if p always executes an incompatible call. It adds a warning if the call is
// conditional, such as a counter of invalid records.
func (in *inspection) checkLinks(p *roleClass) error {
	checker := newLinkChecker(in.loader, p.hierarchy)
	for _, c := range in.listCallbacks(p) {
		if m, owner := p.findOverride(c); m != nil && checker.alwaysFails(m, owner) {
			return checker.newLinkError(p.key)
		}
	}
	for m, owner := range p.listMethods() {
		if strings.HasPrefix(m.Descriptor, "([Ljava/lang/String;)") {
			continue // a driver's main or run, which no task calls
		}
		for call := range m.ListCalls() {
			if checker.isIncompatibleCall(call, m, owner) {
				in.addWarning("%s; a task that reaches that call will fail", checker.newLinkError(p.key).Message)
				return nil
			}
		}
	}
	return nil
}

// listCallbacks returns the methods of p that Hadoop calls in every job that has input.
func (in *inspection) listCallbacks(p *roleClass) []callback {
	const jobContext, attemptContext = newPackage + "JobContext", newPackage + "TaskAttemptContext"
	always := []callback{{"<clinit>", ""}, {"<init>", ""}, {"configure", oldPackage + "JobConf"}}
	switch p.role {
	case inputFormat:
		return append(always, callback{"getSplits", jobContext}, callback{"createRecordReader", newPackage + "InputSplit"})
	case outputFormat:
		return append(always, callback{checkOutputSpecs, jobContext}, callback{"getOutputCommitter", attemptContext}, callback{"getRecordWriter", attemptContext})
	case partitioner:
		return nil // a job with one reducer never calls its partitioner
	}
	if p.hasOverride(p.getRunCallback()) {
		return append(always, p.getRunCallback())
	}
	return append(always, callback{"setup", p.getContextClass()}, p.getRecordCallback(), callback{"cleanup", p.getContextClass()})
}

// getContextClass returns the Context class of a new-API mapper or reducer.
func (p *roleClass) getContextClass() string { return p.role.getBaseType(newAPI) + "$Context" }

func (p *roleClass) getRunCallback() callback { return callback{"run", p.getContextClass()} }

// getRecordCallback returns the map or reduce method, with its signature after type erasure.
func (p *roleClass) getRecordCallback() callback {
	if p.role == mapper {
		return callback{"map", objectClass}
	}
	return callback{"reduce", objectClass}
}

func (k *linkChecker) isIncompatibleCall(call classfile.Call, m *classfile.Method, owner *class) bool {
	callee := k.library[call.Class]
	if callee == nil || callee.Flags.Has(classfile.Interface) == call.OnInterface {
		return false
	}
	k.call, k.caller, k.method = call, owner, m.Name
	return true
}

func (k *linkChecker) alwaysFails(m *classfile.Method, owner *class) bool {
	if result, seen := k.resultCache[m]; seen {
		return result
	}
	k.resultCache[m] = false // stops recursion
	if slices.ContainsFunc(m.Catches, func(caught string) bool { return slices.Contains(linkErrors, caught) }) {
		return false
	}
	k.resultCache[m] = m.AlwaysCalls(func(call classfile.Call) bool {
		return k.isIncompatibleCall(call, m, owner) || k.leadsToFailure(call, owner)
	})
	return k.resultCache[m]
}

// leadsToFailure reports whether call has a statically known target that always fails. It follows only calls
// within the caller's hierarchy and package, so that no library jar is opened.
func (k *linkChecker) leadsToFailure(call classfile.Call, caller *class) bool {
	if k.followedCount >= maxFollowedCalls || isJDKClass(call.Class) || k.library[call.Class] != nil {
		return false
	}
	receiver := k.subject
	switch {
	case call.Virtual && k.subject.isSubtypeOf(call.Class):
	case !call.Virtual && (k.subject.isSubtypeOf(call.Class) || getPackage(call.Class) == getPackage(caller.Name)):
		receiver = k.loadHierarchy(call.Class)
	default:
		return false
	}
	k.followedCount++
	if m, owner := receiver.findMethod(call.Name, call.Descriptor); m != nil && k.alwaysFails(m, owner) {
		return true
	}
	// A task calls initialize on the record reader that its input format creates.
	m, owner := receiver.findOverride(callback{"initialize", newPackage + "InputSplit"})
	return call.Name == "<init>" && m != nil && caller.Super != call.Class && k.alwaysFails(m, owner)
}

func getPackage(class string) string { return class[:strings.LastIndexByte(class, '.')+1] }

func (k *linkChecker) newLinkError(key string) *fault.Error {
	builtFor, compiledAs, actualKind := "Hadoop 1", "a class", "an interface"
	if k.target.Generation == hadoop.Hadoop1 {
		builtFor = "Hadoop 2 or later"
	}
	if k.call.OnInterface {
		compiledAs, actualKind = actualKind, compiledAs
	}
	return fault.New(fault.IncompatibleJar, "%s: %s was built for %s: %s.%s calls %s.%s as %s, and in Hadoop %d it is %s",
		key, k.caller.jar, builtFor, k.caller.Name, k.method, k.call.Class, k.call.Name, compiledAs, k.target.Generation, actualKind).
		WithHint("compile the same source against Hadoop %d", k.target.Generation)
}
