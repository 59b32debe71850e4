package bundle

import (
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// variableKeys are set for every job, unless its descriptor sets them.
var variableKeys = []string{"jobdrop.name", "jobdrop.date", "jobdrop.year", "jobdrop.month", "jobdrop.day", "jobdrop.time"}

// pathKeys become Refs. The pipeline sets them again, to the staged paths.
var pathKeys = []string{
	jarKey, inputKey, outputKey, "tmpjars", "tmpfiles", "tmparchives",
	cacheFilesKey, cacheArchivesKey, classpathFilesKey, classpathArchivesKey,
}

// resolver holds the state of one call of Resolve. It keeps the first error, and later steps cannot overwrite it.
type resolver struct {
	*Descriptor
	ResolveOptions

	merged        *conf.Conf // all layers with their short keys, without the cluster's secrets
	scope         *conf.Conf // merged, without the drop's secrets
	workDir       string     // the base of relative cluster paths, if not the user's home
	expandedBytes int        // bytes of expanded values
	err           *fault.Error
}

// Resolve merges the descriptor over the cluster's and the drop's settings, which it does not modify. Every error is a
// *fault.Error.
func (d *Descriptor) Resolve(s ResolveOptions) (*Job, error) {
	r := &resolver{Descriptor: d, ResolveOptions: s}
	r.mergeLayers()
	r.setVariables()
	r.checkClaims()

	job := &Job{File: d.file}
	r.readPaths(job)
	r.readOptions(job)
	job.Conf = r.buildJobConf()
	if r.err != nil {
		return nil, r.err
	}
	return job, nil
}

// setError sets r.err, unless it is already set.
func (r *resolver) setError(e *entry, code fault.Code, hint, format string, args ...any) {
	if r.err == nil {
		r.err = r.newEntryError(e, code, format, args...).WithHint("%s", hint)
	}
}

func (r *resolver) mergeLayers() {
	r.merged = conf.New()
	r.merged.Overlay(r.Site)
	unsetSecrets(r.merged, func(string) bool { return true })
	r.merged.Overlay(r.DropConf)
	if r.Queue != "" && !r.merged.IsFinal(queueKey) {
		r.merged.Set(queueKey, r.Queue)
	}
	for _, e := range r.entries {
		if isTopLevelKey(e.shortKey) {
			continue // a job property may have the same name
		}
		if r.getEntry(e.name) != nil {
			r.merged.Set(e.getPropertyName(), e.value)
		}
		if value, ok := r.merged.GetRaw(e.name); ok && e.shortKey != "" {
			r.merged.Set(e.shortKey, value)
		}
	}
	if r.User != "" {
		r.merged.Set(userKey, r.User)
	}
	r.scope = r.merged.Clone()
	unsetSecrets(r.scope, func(name string) bool { return r.getEntry(name) == nil })
}

func unsetSecrets(c *conf.Conf, unset func(name string) bool) {
	for name := range c.All() {
		if c.IsSecret(name) && unset(name) {
			c.Unset(name)
		}
	}
}

// getEntry returns the descriptor's entry for a name, unless another layer overrides it.
func (r *resolver) getEntry(name string) *entry {
	if e := r.byName[name]; e != nil && !r.merged.IsFinal(name) && (!isClaim(name) || strings.EqualFold(name, "user")) {
		return e
	}
	return nil
}

// getEffectiveEntry returns the entry for a name from whichever layer sets it, or nil.
func (r *resolver) getEffectiveEntry(name string) *entry {
	if e := r.getEntry(name); e != nil {
		return e
	}
	if value, _ := r.scope.GetRaw(name); value != "" {
		return &entry{key: name, name: name, value: value}
	}
	return nil
}

// expandIn expands text, a part of e's value, and lists the variables that remain unbound.
func (r *resolver) expandIn(scope *conf.Conf, e *entry, text string) (string, []string) {
	if r.err != nil {
		return "", nil
	}
	expanded, unbound, err := scope.Expand(text)
	if err != nil {
		r.setError(e, fault.BadDescriptor, "use fewer variables, and none that refers to itself", "cannot be expanded: %v", err)
	}
	if r.expandedBytes += max(len(expanded)-len(text), 0); r.expandedBytes > MaxExpandedBytes {
		r.setError(e, fault.LimitExceeded, "use fewer or shorter variables", "makes the expanded descriptor exceed %d MiB", MaxExpandedBytes>>20)
	}
	return expanded, unbound
}

// expand calls expandIn, and also refuses a reference to a secret that scope omits: the nodes could expand it into a
// name or a message.
func (r *resolver) expand(scope *conf.Conf, e *entry, text string) (string, []string) {
	expanded, unbound := r.expandIn(scope, e, text)
	for _, name := range unbound {
		if r.merged.IsSecret(name) && !strings.HasPrefix(name, "env.") {
			r.setError(e, fault.Forbidden, "remove the variable, or set it in the descriptor", "refers to the secret ${%.120s}", name)
			break
		}
	}
	return expanded, unbound
}

func (r *resolver) setUnboundError(e *entry, name string) {
	r.setError(e, fault.BadDescriptor, "set it in the descriptor, or use one of "+strings.Join(variableKeys, ", ")+" and user.name",
		"uses ${%.120s}, which has no value here", name)
}

// buildJobConf expands, in the job's own properties, the job's own variables. The
// cluster's are left to the nodes, which may have other values for them.
func (r *resolver) buildJobConf() *conf.Conf {
	names := slices.Concat(variableKeys, []string{userKey}, ListReservedKeys())
	if r.DropConf != nil {
		for name := range r.DropConf.All() {
			names = append(names, name)
		}
	}
	for _, e := range r.entries {
		if r.getEntry(e.name) != nil {
			names = append(names, e.name)
		}
	}
	own := conf.New()
	for _, name := range names {
		if value, ok := r.merged.GetRaw(name); ok && !r.merged.IsSecret(name) && (reservedKeys[name] != "" || !slices.Contains(pathKeys, name)) {
			own.Set(name, value)
		}
	}

	c := r.merged.Clone()
	for _, name := range slices.Concat(pathKeys, ListReservedKeys()) {
		c.Unset(name)
	}
	for _, name := range names {
		if value, _ := c.GetRaw(name); strings.Contains(value, "${") {
			e := r.getEntry(name)
			if e == nil {
				e = &entry{key: name}
			} else {
				r.expand(r.merged, e, value)
			}
			value, _ = r.expandIn(own, e, value)
			c.Set(name, value)
		}
	}
	r.setShortProperties(c)
	return c
}
