package bundle

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// The Hadoop properties that affect how a descriptor is resolved.
const (
	jarKey      = "mapreduce.job.jar"
	inputKey    = "mapreduce.input.fileinputformat.inputdir"
	outputKey   = "mapreduce.output.fileoutputformat.outputdir"
	nameKey     = "mapreduce.job.name"
	queueKey    = "mapreduce.job.queuename"
	priorityKey = "mapreduce.job.priority"
	reducersKey = "mapreduce.job.reduces"
	userKey     = "mapreduce.job.user.name"
	tagsKey     = "mapreduce.job.tags"
	workDirKey  = "mapreduce.job.working.dir"
	jobDirKey   = "mapreduce.job.dir"
	fsKey       = "fs.defaultFS"
)

// clientOptionsKey adds to the options of the JVM that runs a driver or an input format.
const clientOptionsKey = "jobdrop.client.java.opts"

// reservedKeys maps each short key of the first release to its equivalent property, if any.
// These are short keys wherever they are written.
var reservedKeys = map[string]string{
	"jar": jarKey, "input": inputKey, "output": outputKey,
	"name": nameKey, "queue": queueKey, "priority": priorityKey, "reducers": reducersKey,
	"tmpjars": "tmpjars", "tmpfiles": "tmpfiles", "tmparchives": "tmparchives",

	"map_output_key": "mapreduce.map.output.key.class", "map_output_value": "mapreduce.map.output.value.class",
	"output_key": "mapreduce.job.output.key.class", "output_value": "mapreduce.job.output.value.class",

	"mapper": "", "combiner": "", "reducer": "", "partitioner": "", "input_format": "", "output_format": "",
	"classes": "", "map_command": "", "combine_command": "", "reduce_command": "", "main": "", "args": "",
	"fetch_output": "", "replace_output": "", "timeout": "", "id": "", "day_offset": "",
}

// topLevelKeys are the short keys that were added later. To avoid shadowing a job's own property,
// they are not short keys under [conf], in -D or in a job.xml that Hadoop wrote.
var topLevelKeys = []string{"allow_empty_input", "allow_failed_jobs"}

func isTopLevelKey(key string) bool { return slices.Contains(topLevelKeys, key) }

// ListShortKeys lists the short keys, sorted.
func ListShortKeys() []string {
	return slices.Sorted(slices.Values(append(ListReservedKeys(), topLevelKeys...)))
}

// ListReservedKeys lists the short keys that no job property can have as its name, sorted.
func ListReservedKeys() []string { return slices.Sorted(maps.Keys(reservedKeys)) }

// getEntryName returns the name of a short key's entry. That of a top-level key differs from every property's.
func getEntryName(shortKey string) string {
	if isTopLevelKey(shortKey) {
		return "\x00" + shortKey
	}
	return cmp.Or(reservedKeys[shortKey], shortKey)
}

func (e *entry) classify() {
	e.shortKey, e.name = "", conf.GetCanonicalName(e.key)
	lower := strings.ToLower(e.key)
	if _, isReserved := reservedKeys[lower]; isReserved || isTopLevelKey(lower) && !e.isJobProperty {
		e.shortKey, e.name = lower, getEntryName(lower)
	}
}

// getPropertyName returns the property name to set. It is as written in the descriptor, so that job.xml keeps it.
func (e *entry) getPropertyName() string {
	if e.shortKey != "" {
		return e.name
	}
	return e.key
}

func (e *entry) isFileProperty() bool {
	return e.name == jarKey || e.name == "tmpjars" || e.name == "tmpfiles" || e.name == "tmparchives"
}

func (e *entry) isFreeText() bool {
	return e.shortKey == "args" || e.shortKey == "name" || strings.HasSuffix(e.shortKey, "_command")
}

var (
	hadoopName              = regexp.MustCompile(`^(mapred|mapreduce|yarn|dfs|fs|io|hadoop)\.`)
	whitespaceSensitiveName = regexp.MustCompile(`(?i)sep[ae]rator|delimiter|regex|pattern`)
)

// isTrimmed reports whether white space around e's value has no meaning.
func (e *entry) isTrimmed() bool {
	return e.shortKey != "" || hadoopName.MatchString(e.name) && !whitespaceSensitiveName.MatchString(e.name)
}

// isHadoopSetting reports whether e is a property of Hadoop's whose value is not the user's own text.
func (e *entry) isHadoopSetting() bool {
	return e.shortKey == "" && e.isTrimmed() && !slices.Contains([]string{nameKey, queueKey, inputKey, outputKey, tagsKey}, e.name)
}

// normalizeValue trims white space and lower-cases booleans, which Hadoop 1 would misread. It does not change
// user-defined properties.
func (e *entry) normalizeValue() {
	if !e.isTrimmed() {
		return
	}
	e.normalizeNumber()
	e.value = strings.TrimSpace(e.value)
	if lower := strings.ToLower(e.value); e.isHadoopSetting() && (lower == "true" || lower == "false") {
		e.value = lower
	}
}

var (
	separatorRemover = strings.NewReplacer("_", "", "-", "", " ", "")

	// keySynonyms maps common alternative names to their short keys.
	keySynonyms = map[string]string{
		"libjars": "tmpjars", "mainclass": "main", "mapperclass": "mapper", "reducerclass": "reducer",
		"combinerclass": "combiner", "partitionerclass": "partitioner", "arguments": "args",
		"reduces": "reducers", "numreducers": "reducers", "numreducetasks": "reducers",
	}

	// compactKeys pairs each short key, in order, with its form without separators.
	compactKeys = func() (pairs [][2]string) {
		for _, key := range ListShortKeys() {
			pairs = append(pairs, [2]string{key, separatorRemover.Replace(key)})
		}
		return pairs
	}()
)

// findIntendedKey returns the short key of which an undotted key is a likely typo, or "".
func (e *entry) findIntendedKey() string {
	const maxTypoLength = 24
	if e.shortKey != "" || e.isInConfTable() || strings.Contains(e.key, ".") || len(e.key) > maxTypoLength {
		return ""
	}
	word := separatorRemover.Replace(strings.ToLower(e.key))
	if key, ok := keySynonyms[word]; ok || word == "" {
		return key
	}
	likely, minDistance := "", 3
	for _, pair := range compactKeys {
		if distance := levenshtein.ComputeDistance(word, pair[1]); distance < minDistance && isLikelyTypo(word, pair[1], distance) &&
			(!e.isJobProperty || !isTopLevelKey(pair[0])) {
			likely, minDistance = pair[0], distance
		}
	}
	return likely
}

// isLikelyTypo is stricter for short words, where one letter makes another word: min is not main.
func isLikelyTypo(word, key string, distance int) bool {
	switch {
	case distance == 0 || hasTransposition(word, key):
		return true
	case len(key) <= 4:
		return word == key+"s" || word+"s" == key || string(slices.Compact([]byte(word))) == key
	case distance == 2:
		return len(key) >= 8 && word[0] == key[0] && word[len(word)-1] == key[len(key)-1]
	}
	// input2 and output1 are user-defined properties.
	return strings.TrimRight(word, "0123456789") != key
}

func hasTransposition(word, key string) bool {
	for i := 1; i < len(key); i++ {
		if word == key[:i-1]+key[i:i+1]+key[i-1:i]+key[i+1:] {
			return true
		}
	}
	return false
}

// roles lists, for each role in a job, the keys and properties that can set it.
var roles = []struct{ class, command, newAPI, oldAPI string }{
	{"mapper", "map_command", "mapreduce.job.map.class", "mapred.mapper.class"},
	{"combiner", "combine_command", "mapreduce.job.combine.class", "mapred.combiner.class"},
	{"reducer", "reduce_command", "mapreduce.job.reduce.class", "mapred.reducer.class"},
	{"partitioner", "", "mapreduce.job.partitioner.class", "mapred.partitioner.class"},
	{"input_format", "", "mapreduce.job.inputformat.class", "mapred.input.format.class"},
	{"output_format", "", "mapreduce.job.outputformat.class", "mapred.output.format.class"},
}

// checkKind rejects combinations of keys in which one key would have no effect.
func (d *Descriptor) checkKind() error {
	driver := cmp.Or(d.byName["main"], d.byName["args"])
	for _, role := range roles {
		class, command := d.byName[role.class], d.byName[role.command]
		given := cmp.Or(class, command)
		switch {
		case given == nil:
			continue
		case driver != nil:
			return d.newConflictError(given, driver, "does not go with").WithHint("a driver sets up its own jobs; remove one of the two")
		case class != nil && command != nil:
			return d.newConflictError(command, class, "does not go with").WithHint("give a class or a command")
		}
		for _, name := range []string{role.newAPI, role.oldAPI} {
			if other := d.byName[name]; other != nil && other.value != given.value {
				return d.newConflictError(given, other, "sets the same thing as").WithHint("keep one of the two")
			}
		}
	}
	for _, e := range d.entries {
		if e.shortKey != "" && len(e.items) > 1 && !e.acceptsList() {
			return d.newEntryError(e, fault.BadDescriptor, "is a list").WithHint("give one value")
		}
	}
	return nil
}

func (e *entry) acceptsList() bool {
	return e.name == inputKey || e.name == "classes" || e.name == "args" || e.isFileProperty() && e.name != jarKey
}
