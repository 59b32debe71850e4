package jobclass

import (
	"iter"
	"slices"

	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

// maxAncestors is far above the size of any real hierarchy. Ancestors beyond it are treated as unknown.
const maxAncestors = 256

// hierarchy is a class with all of its supertypes that can be read.
type hierarchy struct {
	name  string   // the binary name, if the class was found
	chain []*class // the class and its superclasses; empty if it was not found

	// ancestors has the class and every supertype, each with its type
	// arguments in terms of the class's own type variables.
	ancestors map[string][]classfile.Type

	complete      bool // all supertypes outside the JDK are known
	chainComplete bool // all superclasses outside the JDK are known
}

func (l *loader) loadHierarchy(name string) *hierarchy {
	if known, ok := l.hierarchies[name]; ok {
		return known
	}
	g := &hierarchy{name: name, ancestors: map[string][]classfile.Type{}}
	l.hierarchies[name] = g
	self := l.loadClass(name)
	if self == nil {
		return g
	}
	g.name, g.complete = self.Name, true
	for c := self; c != nil && len(g.chain) < maxAncestors; c = l.loadClass(c.Super) {
		g.chain = append(g.chain, c)
		g.chainComplete = isJDKClass(c.Super)
	}
	parameters, _ := self.ParseGenerics()
	var variables []classfile.Type
	for _, parameter := range parameters {
		variables = append(variables, classfile.Type{Variable: parameter})
	}
	l.collectAncestors(g, self.Name, variables)
	return g
}

func (l *loader) collectAncestors(g *hierarchy, name string, arguments []classfile.Type) {
	if known, seen := g.ancestors[name]; seen {
		if len(known) == 0 { // previously visited as a raw type
			g.ancestors[name] = arguments
		}
		return
	}
	if len(g.ancestors) >= maxAncestors {
		g.complete = false
		return
	}
	g.ancestors[name] = arguments
	c := l.loadClass(name)
	if c == nil {
		g.complete = g.complete && isJDKClass(name)
		return
	}
	parameters, supertypes := c.ParseGenerics()
	for _, super := range supertypes {
		bound := make([]classfile.Type, len(super.Arguments))
		for i, argument := range super.Arguments {
			bound[i].Class = argument.Class
			if index := slices.Index(parameters, argument.Variable); index >= 0 && index < len(arguments) {
				bound[i] = arguments[index]
			}
		}
		l.collectAncestors(g, super.Class, bound)
	}
}

// isSubtypeOf reports whether the class is known to be, extend or implement ancestor.
func (g *hierarchy) isSubtypeOf(ancestor string) bool {
	_, ok := g.ancestors[ancestor]
	return ok
}

// getTypeArgument returns type argument i of ancestor, or the zero Type if ancestor is raw.
func (g *hierarchy) getTypeArgument(ancestor string, i int) classfile.Type {
	if arguments := g.ancestors[ancestor]; i < len(arguments) {
		return arguments[i]
	}
	return classfile.Type{}
}

// hasFlag reports whether the class itself is known to have flag.
func (g *hierarchy) hasFlag(flag classfile.Flags) bool {
	return len(g.chain) > 0 && g.chain[0].Flags.Has(flag)
}

func (g *hierarchy) isLibrary() bool { return len(g.chain) > 0 && g.chain[0].jar == "" }

// findLibraryBase returns the nearest superclass that belongs to Hadoop, or "".
func (g *hierarchy) findLibraryBase() string {
	for _, c := range g.chain {
		if c.jar == "" {
			return c.Name
		}
	}
	return ""
}

// listMethods yields each method of the class and its superclasses with its declaring class, subclass first.
func (g *hierarchy) listMethods() iter.Seq2[*classfile.Method, *class] {
	return func(yield func(*classfile.Method, *class) bool) {
		for _, c := range g.chain {
			for _, m := range c.Methods {
				if !yield(m, c) {
					return
				}
			}
		}
	}
}

// findMethod returns the method to which a call on this class resolves, or nil if it is not in g.chain.
func (g *hierarchy) findMethod(name, descriptor string) (*classfile.Method, *class) {
	for m, owner := range g.listMethods() {
		if m.Name == name && m.Descriptor == descriptor {
			return m, owner
		}
	}
	return nil, nil
}

// callback is a method that Hadoop calls, identified by its name and its first parameter's class ("" for none).
type callback struct{ name, firstParameter string }

// findOverride returns the user's implementation of c and its declaring class, or nil.
func (g *hierarchy) findOverride(c callback) (*classfile.Method, *class) {
	for m, owner := range g.listMethods() {
		if m.Name != c.name || owner.jar == "" {
			continue
		}
		parameters := classfile.ParseParameterTypes(m.Descriptor)
		if c.firstParameter == "" && len(parameters) == 0 || c.firstParameter != "" && len(parameters) > 0 && parameters[0] == c.firstParameter {
			return m, owner
		}
	}
	return nil, nil
}

func (g *hierarchy) hasOverride(c callback) bool {
	m, _ := g.findOverride(c)
	return m != nil
}

// hasCall reports whether the user's code in g.chain has a call for which matches returns true.
func (g *hierarchy) hasCall(matches func(classfile.Call) bool) bool {
	for m := range g.listMethods() {
		for call := range m.ListCalls() {
			if matches(call) {
				return true
			}
		}
	}
	return false
}
