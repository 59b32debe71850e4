package jobclass

import (
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

// The indexes of a record's key and value in two-element arrays.
const (
	keyPart = iota
	valuePart
)

var partNames = [2]string{"key", "value"}

// recordType is the type of the keys, or of the values, that pass from one stage of a job to the next.
type recordType struct {
	class   string // as declared; "" if unknown
	origin  string // what declared the class, for messages
	certain bool   // records of this class or a subclass are certain to be emitted
}

// getBaseTypeArgument returns type argument i of the base type of p. For a mapper or reducer, 0 and 1 are the
// input key and value, and 2 and 3 the output key and value.
func (p *roleClass) getBaseTypeArgument(i int) classfile.Type {
	return p.getTypeArgument(p.role.getBaseType(p.apis), i)
}

func (p *roleClass) String() string { return p.key + " " + p.name }

// getReadTypes returns the key and value types that input format p produces.
func (p *roleClass) getReadTypes() (out [2]recordType) {
	for part := range out {
		out[part] = recordType{p.getBaseTypeArgument(part).Class, p.String(), true}
	}
	return out
}

// getOutputTypes returns the types that mapper or reducer p emits for input. A nil p is Hadoop's default, the identity.
func (p *roleClass) getOutputTypes(input [2]recordType) (out [2]recordType) {
	if p == nil {
		return input
	}
	writes := p.hasCall(func(call classfile.Call) bool {
		return call.Name == "write" && strings.HasSuffix(call.Class, "Context") || call.Name == "collect" && call.Class == oldPackage+"OutputCollector"
	})
	inherited := !p.hasOverride(p.getRecordCallback()) && !p.hasOverride(p.getRunCallback())
	identity := inherited && !writes && p.findLibraryBase() == p.role.getBaseType(newAPI)
	for part := range out {
		declared := p.getBaseTypeArgument(2 + part)
		out[part] = recordType{declared.Class, p.String(), writes || inherited && p.complete}
		for from := range input {
			if declared.Variable != "" && declared.Variable == p.getBaseTypeArgument(from).Variable {
				out[part].class = input[from].class
			}
		}
		if identity && input[part].class != "" {
			out[part] = input[part]
		}
	}
	return out
}

// getRequiredType returns the class to which mapper or reducer p casts the given part of its input, or "". A
// generic signature alone is not sufficient, because the JVM does not check it.
func (in *inspection) getRequiredType(p *roleClass, part int) string {
	if p == nil || p.hasOverride(p.getRunCallback()) || p.role == mapper && p.apis == oldAPI && in.job.Get(mapRunnerKey) != "" {
		return ""
	}
	if !p.hasOverride(p.getRecordCallback()) {
		return in.loadHierarchy(p.findLibraryBase()).getTypeArgument(p.role.getBaseType(p.apis), part).Class
	}
	declared := p.getBaseTypeArgument(part).Class
	// The bridge method casts the arguments, but a reducer's values are cast only where it iterates over them.
	inBridge := p.role == mapper || part == keyPart
	for m := range p.listMethods() {
		if m.Name == p.getRecordCallback().name && m.Flags.Has(classfile.Bridge) == inBridge && m.CastsTo(declared) {
			return declared
		}
	}
	return ""
}

// checkInput returns an error if p is certain to receive input of a type that it cannot accept.
func (in *inspection) checkInput(p *roleClass, input [2]recordType) error {
	for part, actual := range input {
		expected := in.getRequiredType(p, part)
		if !actual.certain || !in.areDisjoint(actual.class, expected) {
			continue
		}
		faultErr := fault.New(fault.TypeMismatch, "%s takes %ss of %s, but %s emits %s", p, partNames[part], expected, actual.origin, actual.class)
		if p.role == mapper {
			return faultErr.WithHint("set an input_format that emits this type (KeyValueTextInputFormat emits Text and Text), or change the mapper's input types")
		}
		return faultErr.WithHint("make the %s's input types the mapper's output types", p.role.shortKey)
	}
	return nil
}

// areDisjoint reports whether no object can be an instance of both a and b.
func (l *loader) areDisjoint(a, b string) bool {
	if a == "" || b == "" || a == b {
		return false
	}
	x, y := l.loadHierarchy(a), l.loadHierarchy(b)
	return x.chainComplete && y.chainComplete && !x.hasFlag(classfile.Interface) && !y.hasFlag(classfile.Interface) && !x.isSubtypeOf(y.name) && !y.isSubtypeOf(x.name)
}
