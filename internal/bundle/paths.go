package bundle

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

var (
	schemePath = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):(/|file:)`)
	drivePath  = regexp.MustCompile(`^/?[A-Za-z]:[/\\]|^\\\\`)
	globChars  = regexp.MustCompile(`[*?]|\[.*\]|\{.*\}`)
)

func (r *resolver) readPaths(job *Job) {
	if e := r.byName[workDirKey]; e != nil && !r.origin.earlierRun && !isLocalFS(e.value) {
		r.workDir = r.resolveClusterPath(e, r.expandFully(e, e.value))
	}
	if e := r.getEffectiveEntry(inputKey); e != nil {
		for _, item := range r.getItems(e) {
			job.Inputs = append(job.Inputs, r.resolveInput(e, item))
		}
	}
	if e := r.getEffectiveEntry(outputKey); e != nil {
		job.Output = r.resolveOutput(e)
	}
	if e := r.getEffectiveEntry(jarKey); e != nil && !r.isStaged(e.value) {
		text, _ := r.expand(r.scope, e, e.value)
		jar := r.resolveFile(e, r.requireOneLine(e, text))
		job.Jar = &jar
	}
	job.Tmpjars, job.Tmpfiles, job.Tmparchives = r.resolveFiles("tmpjars"), r.resolveFiles("tmpfiles"), r.resolveFiles("tmparchives")
	r.readCache(job)
	r.readLog4j(job)
	r.checkMultipleInputs()
}

// readLog4j adds the containers' log4j file to the job's files, as Hadoop's client does.
func (r *resolver) readLog4j(job *Job) {
	for _, file := range r.resolveFiles("mapreduce.job.log4j-properties-file") {
		name := path.Base(file.Path)
		if !slices.ContainsFunc(job.Tmpfiles, func(listed Ref) bool { return cmp.Or(listed.Link, path.Base(listed.Path)) == name }) {
			job.Tmpfiles = append(job.Tmpfiles, file)
		}
	}
}

// getItems returns the items of e's list, with bound variables expanded.
func (r *resolver) getItems(e *entry) (items []string) {
	written, semicolons := e.items, e.isFileProperty() || e.name == "classes"
	if written == nil {
		written = splitList(e.value, semicolons)
	}
	for _, item := range written {
		item, _ = r.expand(r.scope, e, item)
		parts := []string{item}
		if e.items == nil {
			parts = splitList(item, semicolons) // a variable may expand to a list
		}
		for _, part := range parts {
			if e.items == nil && e.name == inputKey && !drivePath.MatchString(strings.TrimSpace(part)) {
				part = inputEscapes.Replace(part)
			}
			if part = r.requireOneLine(e, part); part != "" {
				items = append(items, part)
			}
		}
		if r.checkItemCount(e, len(items)) || r.err != nil {
			return nil
		}
	}
	return items
}

// inputEscapes reverses FileInputFormat's escaping of each path of its list.
var inputEscapes = strings.NewReplacer(`\\`, `\`, `\,`, `,`)

func (r *resolver) checkItemCount(e *entry, items int) bool {
	if items > MaxListItems {
		r.setError(e, fault.LimitExceeded, "name a directory or a pattern", "has more than %d items", MaxListItems)
	}
	return items > MaxListItems
}

// splitList splits text at commas outside braces. If isFileList is true it also splits at semicolons,
// and a backslash is Windows's separator, not an escape.
func splitList(text string, isFileList bool) (items []string) {
	depth, start := 0, 0
	for i := 0; i < len(text) && len(items) <= MaxListItems; i++ {
		switch c := text[i]; {
		case c == '\\' && !isFileList:
			i++
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case depth == 0 && (c == ',' || c == ';' && isFileList):
			if i > start {
				items = append(items, text[start:i])
			}
			start = i + 1
		}
	}
	return append(items, text[start:])
}

// isExpanded reports whether text has no unbound variable. One is an error unless mayBeOnCluster is true and the
// cluster's settings are not known yet.
func (r *resolver) isExpanded(e *entry, text string, mayBeOnCluster bool) bool {
	_, unbound := r.expandIn(r.scope, e, text)
	if len(unbound) > 0 && (r.OwnsFS != nil || !mayBeOnCluster) {
		r.setUnboundError(e, unbound[0])
	}
	return len(unbound) == 0
}

func hasDotPrefix(text string) bool {
	return strings.HasPrefix(text, "./") || strings.HasPrefix(text, `.\`)
}

func isSenderPath(text string) bool { return isFileURI(text) || drivePath.MatchString(text) }

func isFileURI(text string) bool { return len(text) > 5 && strings.EqualFold(text[:5], "file:") }

func newRef(e *entry, location LocationKind, path string) Ref {
	return Ref{Key: e.key, Location: location, Path: path, Pattern: globChars.MatchString(path)}
}

func (r *resolver) resolveInput(e *entry, text string) Ref {
	text = r.stripFileScheme(e, text)
	switch {
	case !r.isExpanded(e, text, !hasDotPrefix(text) && !isSenderPath(text)):
		return Ref{Key: e.key, Location: OnCluster, Path: text}
	case hasDotPrefix(text):
		return r.newBundleRef(e, text)
	case isSenderPath(text):
		return r.newBaseNameRef(e, text)
	}
	return newRef(e, OnCluster, r.resolveClusterPath(e, text))
}

func (r *resolver) resolveOutput(e *entry) string {
	text, _ := r.expand(r.scope, e, e.value)
	text = r.stripFileScheme(e, r.requireOneLine(e, text))
	const fetchHint = "give a path in HDFS; fetch_output = true brings the result back"
	switch {
	case isSenderPath(text):
		r.setError(e, fault.Forbidden, fetchHint, "is %.200q, which is not on the cluster", text)
	case hasDotPrefix(text):
		r.setError(e, fault.BadDescriptor, fetchHint, "is %.200q, but a job cannot write into its bundle", text)
	case !r.isExpanded(e, text, true) || text == "":
		return text
	}
	output := r.resolveClusterPath(e, text)
	if base := path.Base(output); base == "/" || base == "." || base == ".." {
		r.setError(e, fault.BadDescriptor, "name a directory that does not exist yet", "is %.200q", text)
	}
	return output
}

// stripFileScheme removes the file: scheme that Hadoop adds to every input and output if no cluster is configured.
func (r *resolver) stripFileScheme(e *entry, text string) string {
	if !r.origin.localFS || e.shortKey != "" || !isFileURI(text) {
		return text
	}
	bare := path.Clean("/" + text[len("file:"):])
	// Hadoop has also joined any relative path to the sender's directory, so it resembles an absolute one.
	dir := r.byName[workDirKey]
	if drivePath.MatchString(bare) ||
		dir != nil && isFileURI(dir.value) && strings.HasPrefix(bare, path.Clean("/"+dir.value[len("file:"):])+"/") {
		r.setError(e, fault.BadDescriptor, "give an hdfs: path, or set fs.default.name before adding paths",
			"is %.200q, which may be a relative path joined to the sender's directory", text)
	}
	return bare
}

func (r *resolver) resolveFiles(name string) (refs []Ref) {
	e := r.getEffectiveEntry(name)
	if e == nil {
		return nil
	}
	for _, item := range r.getItems(e) {
		text, link := r.cutLink(e, item)
		if isHDFS(text) {
			text = decodePercent(text)
		}
		file := r.resolveFile(e, text)
		file.Link = link
		refs = append(refs, file)
	}
	return refs
}

func (r *resolver) cutLink(e *entry, item string) (text, link string) {
	text, link, _ = strings.Cut(item, "#")
	if isFileURI(text) || isHDFS(text) {
		link = decodePercent(link)
	}
	link = r.requireOneLine(e, link)
	r.isExpanded(e, link, false)
	if link == "." || link == ".." || strings.ContainsAny(link, `/\,:#`) {
		r.setError(e, fault.BadDescriptor, "give a plain file name after #", "has the link name %.80q", link)
	}
	return strings.TrimSpace(text), link
}

// resolveFile resolves a jar or a cache file. As in Hadoop's client, a path with no scheme is on the sender's machine.
func (r *resolver) resolveFile(e *entry, text string) Ref {
	switch {
	case !r.isExpanded(e, text, isHDFS(text) || strings.HasPrefix(text, "${")):
		return Ref{Key: e.key, Location: OnCluster, Path: text}
	case isSenderPath(text) || strings.HasPrefix(text, "/") || strings.HasPrefix(text, `\`):
		return r.newBaseNameRef(e, text)
	case schemePath.MatchString(text):
		return newRef(e, OnCluster, r.resolveClusterPath(e, text))
	}
	return r.newBundleRef(e, text)
}

func (r *resolver) newBundleRef(e *entry, text string) Ref {
	clean := path.Clean(strings.ReplaceAll(text, `\`, "/"))
	if clean == "." {
		r.setError(e, fault.BadDescriptor, "name a file or a directory in the bundle", "has %.200q, which is the whole bundle", text)
	} else if hasParentComponent(clean) {
		r.setError(e, fault.Forbidden, "send the file with the bundle, and name it without ..", "has %.200q, which is outside the bundle", text)
	}
	return newRef(e, InBundle, clean)
}

// hasParentComponent also detects a .. that is one alternative of a pattern, as in {..,lib}/a.jar.
var hasParentComponent = regexp.MustCompile(`(^|[/{,])\.\.($|[/},])`).MatchString

func (r *resolver) newBaseNameRef(e *entry, text string) Ref {
	local := text
	if isFileURI(text) {
		local = r.requireOneLine(e, decodePercent(text[len("file:"):]))
	}
	local = path.Clean(strings.ReplaceAll(local, `\`, "/"))
	base := path.Base(local)
	if base == "/" || base == "." || hasParentComponent(base) {
		r.setError(e, fault.BadDescriptor, "name a file", "has %.200q, which ends in no file name", text)
	}
	file := newRef(e, ByBaseName, base)
	file.Origin = local
	return file
}

// decodePercent returns text unchanged if its encoding is invalid: Hadoop's Path prints a bare %.
func decodePercent(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func isHDFS(text string) bool { return len(text) > 5 && strings.EqualFold(text[:6], "hdfs:/") }

// resolveClusterPath removes the scheme and authority from a path that must be on this cluster.
func (r *resolver) resolveClusterPath(e *entry, text string) string {
	rest := r.requireOneLine(e, text)
	if isHDFS(rest) {
		rest = rest[len("hdfs:"):]
	} else if scheme := schemePath.FindStringSubmatch(rest); scheme != nil {
		r.setError(e, fault.Forbidden, "use a path in this cluster's HDFS", "is on the file system %.40s:, which jobdrop does not support", scheme[1])
	}
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		authority, below, _ := strings.Cut(after, "/")
		if authority != "" && r.OwnsFS != nil && !r.OwnsFS(authority) {
			r.setError(e, fault.Forbidden, "leave out hdfs://host:port, or use that cluster's drop",
				"is on %.120q, which is not this drop's file system", authority[strings.LastIndex(authority, "@")+1:])
		}
		rest = "/" + below
	}
	if path.IsAbs(rest) {
		return path.Clean(rest)
	}
	return path.Join(r.workDir, rest)
}

// checkMultipleInputs checks the paths of MultipleInputs' "path;class" lists, which stay in Conf.
func (r *resolver) checkMultipleInputs() {
	for _, name := range []string{"mapreduce.input.multipleinputs.dir.formats", "mapreduce.input.multipleinputs.dir.mappers"} {
		if e := r.getEntry(name); e != nil {
			for _, item := range r.getItems(e) {
				if dir, _, _ := strings.Cut(item, ";"); r.isExpanded(e, dir, true) {
					r.resolveClusterPath(e, dir)
				}
			}
		}
	}
}
