package jobclass

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

// roleClass is a class that the job uses in a role, such as its mapper.
type roleClass struct {
	*hierarchy
	role *role
	key  string // the key under which the user named the class
	apis api    // the APIs in which it can run
}

// roleGroup holds the roles that one new-api flag governs. The map and reduce groups may use different APIs:
// Hadoop can run an old-API mapper with a new-API reducer.
type roleGroup struct {
	flag  string
	roles []*role
}

// resolveRoles finds the class of each role, selects the APIs, and writes both into the job.
func (in *inspection) resolveRoles(roles Roles) error {
	mapGroup := roleGroup{mapperFlag, []*role{mapper, inputFormat, partitioner}}
	reduceGroup := roleGroup{reducerFlag, []*role{reducer, outputFormat}}
	if in.reducers == 0 {
		mapGroup.roles, reduceGroup.roles = []*role{mapper, inputFormat, outputFormat}, nil
		for _, r := range allRoles {
			if r.needsReducers && r.getClass(roles) != "" {
				in.addWarning("%s is not used, because reducers is 0", r.shortKey)
			}
		}
	}
	mapAPIs, err := in.resolveGroup(mapGroup, roles)
	if err != nil {
		return err
	}
	reduceAPIs, err := in.resolveGroup(reduceGroup, roles)
	if err != nil {
		return err
	}
	combinerAPIs := eitherAPI
	if in.reducers != 0 {
		// No flag governs a combiner: a task uses the old-API property if it is set, else the new-API one.
		if combinerAPIs, err = in.resolveGroup(roleGroup{roles: []*role{combiner}}, roles); err != nil {
			return err
		}
	}

	in.mapAPI = selectAPI(mapAPIs, in.inferAPI(mapGroup), reduceAPIs, combinerAPIs)
	reduceAPI := selectAPI(reduceAPIs, in.inferAPI(reduceGroup), in.mapAPI)
	in.setGroupProperties(mapGroup, in.mapAPI)
	in.setGroupProperties(reduceGroup, reduceAPI)
	in.setGroupProperties(roleGroup{roles: []*role{combiner}}, selectAPI(combinerAPIs, reduceAPI))
	in.outputAPI, in.Inferred["api"] = in.mapAPI, in.mapAPI.String()
	if in.reducers != 0 && reduceAPI != in.mapAPI {
		in.outputAPI, in.Inferred["api"] = reduceAPI, in.mapAPI.String()+" for map, "+reduceAPI.String()+" for reduce"
	}
	return nil
}

// selectAPI returns the first of candidates that is not eitherAPI. Like Hadoop's Job, it defaults to newAPI.
func selectAPI(candidates ...api) api {
	if index := slices.IndexFunc(candidates, func(a api) bool { return a != eitherAPI }); index >= 0 {
		return candidates[index]
	}
	return newAPI
}

// inferAPI infers the API of s from the types that its classes reference, when their hierarchy cannot be read.
func (in *inspection) inferAPI(s roleGroup) api {
	for _, r := range s.roles {
		p := in.roleClasses[r]
		if p == nil || r.getSupportedAPIs(p.hierarchy) != 0 {
			continue
		}
		referencedTypes := p.name
		for _, c := range p.chain {
			referencedTypes += " " + c.Super
		}
		for m := range p.listMethods() {
			if m.Name == "map" || m.Name == "reduce" {
				referencedTypes += " " + strings.Join(classfile.ParseParameterTypes(m.Descriptor), " ")
				break
			}
		}
		if old := strings.Contains(referencedTypes, ".mapred."); old != strings.Contains(referencedTypes, ".mapreduce.") {
			if old {
				return oldAPI
			}
			return newAPI
		}
	}
	return eitherAPI
}

// resolveGroup resolves the roles of s, and returns the APIs that its flag and all its classes allow.
func (in *inspection) resolveGroup(s roleGroup, roles Roles) (api, error) {
	flagAPI, constraintSource := eitherAPI, ""
	if value := in.job.Bool(s.flag, true); value == in.job.Bool(s.flag, false) {
		if flagAPI, constraintSource = oldAPI, s.flag+" = "+strconv.FormatBool(value); value {
			flagAPI = newAPI
		}
	}
	allowed := flagAPI
	for _, r := range s.roles {
		p, err := in.resolveRole(r, r.getClass(roles), flagAPI)
		if err != nil {
			return 0, err
		}
		if p == nil {
			continue
		}
		if p.apis&allowed == 0 {
			return 0, in.newMixedAPIError(p, allowed, constraintSource)
		}
		if in.roleClasses[r] = p; allowed&p.apis != allowed {
			allowed, constraintSource = allowed&p.apis, p.key+" "+p.name
		}
		if p.apis == eitherAPI && r == mapper && r.getSupportedAPIs(p.hierarchy) == 0 && flagAPI == eitherAPI {
			in.addWarning("the API of mapper %s cannot be read locally; if it is wrong, set %s", p.name, mapperFlag)
		}
	}
	return allowed, nil
}

func (in *inspection) newMixedAPIError(p *roleClass, expected api, constraintSource string) error {
	faultErr := fault.New(fault.MixedAPIs, "%s: %s belongs to the %s API, but %s requires the %s API", p.key, p.name, p.apis, constraintSource, expected)
	if equivalent := in.findEquivalentClass(p.name, p.role, expected); equivalent != "" {
		return faultErr.WithHint("use %s = %q", p.role.shortKey, equivalent)
	}
	return faultErr.WithHint("use a subtype of %s, or move the other to the %s API", p.role.getBaseType(expected), p.apis)
}

// resolveRole returns the class that the job names for r, or nil if it names none.
func (in *inspection) resolveRole(r *role, short string, flagAPI api) (*roleClass, error) {
	if short != "" {
		return in.validateRoleClass(r, r.shortKey, short)
	}
	oldClass, newClass := in.job.Get(r.oldKey), in.job.Get(r.newKey)
	keyAPI := newAPI
	switch {
	case oldClass == "" && newClass == "":
		return nil, nil
	case newClass == "" || oldClass != "" && r == combiner:
		keyAPI = oldAPI
	case oldClass != "" && flagAPI == eitherAPI:
		return nil, fault.New(fault.MixedAPIs, "both %s and %s are set", r.oldKey, r.newKey).WithHint("keep one, or use the short key %s", r.shortKey)
	case oldClass != "":
		keyAPI = flagAPI
	}
	p, err := in.validateRoleClass(r, r.getKey(keyAPI), selectByAPI(keyAPI, oldClass, newClass))
	if err != nil {
		return nil, err
	}
	if p.apis&keyAPI == 0 {
		faultErr := in.newMixedAPIError(p, keyAPI, "that property")
		if in.findEquivalentClass(p.name, r, keyAPI) == "" && flagAPI != keyAPI {
			faultErr = fault.As(faultErr).WithHint("name it with the short key %s, or with %s", r.shortKey, r.getKey(p.apis))
		}
		return nil, faultErr
	}
	p.apis = keyAPI
	return p, nil
}

// validateRoleClass loads class name for role r, and returns an error if the class is certain to fail in that role.
func (in *inspection) validateRoleClass(r *role, key, name string) (*roleClass, error) {
	class, err := in.requireClass(key, name, r)
	if err != nil {
		return nil, err
	}
	p := &roleClass{hierarchy: class, role: r, key: key, apis: cmp.Or(r.getSupportedAPIs(class), eitherAPI)}
	switch {
	case class.complete && r.getSupportedAPIs(class) == 0:
		return nil, in.newWrongRoleError(p)
	case class.hasFlag(classfile.Abstract):
		return nil, fault.New(fault.BadClass, "%s: %s is abstract, so Hadoop cannot instantiate it", key, p.name).WithHint("name a concrete subclass")
	case len(class.chain) > 0 && !class.isLibrary() && !slices.ContainsFunc(class.chain[0].Methods, isDefaultConstructor):
		faultErr := fault.New(fault.BadClass, "%s: %s has no constructor without arguments", key, p.name)
		if strings.Contains(p.name, "$") {
			return nil, faultErr.WithHint("declare the nested class static, or add such a constructor")
		}
		return nil, faultErr.WithHint("add one")
	}
	return p, in.checkLinks(p)
}

func isDefaultConstructor(m *classfile.Method) bool {
	return m.Name == "<init>" && m.Descriptor == "()V"
}

func (in *inspection) newWrongRoleError(p *roleClass) error {
	faultErr := fault.New(fault.BadClass, "%s: %s does not implement %s in either API", p.key, p.name, p.role.kind)
	for _, r := range allRoles {
		if r.getSupportedAPIs(p.hierarchy) != 0 {
			return faultErr.WithHint("the class is valid as %s", r.shortKey)
		}
	}
	const maxNested = 100
	tried := 0
	for name := range in.path.ListClassNames() {
		if !strings.HasPrefix(name, p.name+"$") {
			continue
		}
		if p.role.getSupportedAPIs(in.loadHierarchy(name)) != 0 {
			return faultErr.WithHint("did you mean %s?", name)
		}
		if tried++; tried == maxNested {
			break
		}
	}
	return faultErr.WithHint("name a subtype of %s or %s; set a driver class with the key main", p.role.getBaseType(newAPI), p.role.getBaseType(oldAPI))
}

// setGroupProperties sets the flag of s for API a, and sets each class under only the property that tasks read for a.
func (in *inspection) setGroupProperties(s roleGroup, a api) {
	if s.flag != "" {
		in.job.Set(s.flag, strconv.FormatBool(a == newAPI))
	}
	for _, r := range s.roles {
		if p := in.roleClasses[r]; p != nil {
			p.apis = a
			in.job.Set(r.getKey(a), p.name)
			in.job.Unset(r.getKey(eitherAPI &^ a))
		}
	}
}
