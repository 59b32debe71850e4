package send

import (
	"cmp"
	"crypto/rand"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
)

const streamingMainClass = "org.apache.hadoop.streaming.HadoopStreaming"

// driverDescriptor is the descriptor that is generated from a command line.
type driverDescriptor struct {
	Jar         string            `toml:"jar"`
	Main        string            `toml:"main"`
	Args        []string          `toml:"args"`
	Tmpjars     []string          `toml:"tmpjars,omitempty"`
	Tmpfiles    []string          `toml:"tmpfiles,omitempty"`
	Tmparchives []string          `toml:"tmparchives,omitempty"`
	Conf        map[string]string `toml:"conf,omitempty"`

	localBundle       *LocalBundle
	definedProperties map[string]string // set by -D, which overrides -conf in any order
}

var (
	programNamePattern = regexp.MustCompile(`^\w+$`)
	invalidNameChars   = regexp.MustCompile(`[^\pL\pN_-]+`)
)

// ParseCommandLine builds a bundle from the arguments of `hadoop jar`. If name is empty it generates a unique one,
// since two command lines with the same jar are two jobs.
func ParseCommandLine(words []string, name string) (*LocalBundle, error) {
	jarPath, args := words[0], words[1:]
	stem := invalidNameChars.ReplaceAllString(strings.TrimSuffix(filepath.Base(jarPath), filepath.Ext(jarPath)), "-")
	localBundle := newLocalBundle(cmp.Or(name, stem+time.Now().Format("-20060102-150405-")+strings.ToLower(rand.Text()[:6])))
	d := &driverDescriptor{Jar: stem + ".jar", Args: []string{}, Conf: map[string]string{}, definedProperties: map[string]string{}, localBundle: localBundle}
	if err := localBundle.addPath(d.Jar, jarPath); err != nil {
		return nil, err
	}
	jobJar, err := jar.Open(jarPath, jarPath)
	if err != nil {
		return nil, err
	}
	defer jobJar.Close()

	// As in Hadoop, the manifest's Main-Class takes precedence, and then every argument is the program's.
	if d.Main = jobJar.ReadMainClass(); d.Main == "" {
		if len(args) == 0 || strings.HasPrefix(args[0], "-") {
			return nil, fault.New(fault.BadDescriptor, "%s has no Main-Class", jarPath).WithHint("give the main class after the jar")
		}
		d.Main, args = strings.ReplaceAll(args[0], "/", "."), args[1:]
	} else if len(args) > 0 && programNamePattern.MatchString(args[0]) {
		d.Args, args = append(d.Args, args[0]), args[1:] // as in examples.jar wordcount -D ...
	}
	if err := d.applyOptions(args); err != nil {
		return nil, err
	}
	if localBundle.descriptor, err = toml.Marshal(d); err != nil {
		return nil, err
	}
	return localBundle, nil
}

// applyOptions applies Hadoop's generic options, and appends the other args to d.Args. As in GenericOptionsParser, the
// generic options end at the first other argument.
func (d *driverDescriptor) applyOptions(args []string) error {
	isGeneric := true
	for len(args) > 0 {
		option, value, wordCount := cutOption(args)
		applyOption := d.getOptionHandler(option)
		isGeneric = isGeneric && applyOption != nil
		switch {
		case isGeneric && wordCount == 0:
			return fault.New(fault.BadDescriptor, "%s has no value", args[0]).WithHint("give one after it")
		case option == "file" && wordCount > 0 && d.Main == streamingMainClass:
			applyOption = d.getOptionHandler("files")
		case !isGeneric:
			d.Args, args = append(d.Args, args[0]), args[1:]
			continue
		}
		if err := applyOption(value); err != nil {
			return err
		}
		args = args[wordCount:]
	}
	maps.Copy(d.Conf, d.definedProperties)
	return nil
}

// cutOption parses -name value, -name=value or -Dvalue, and returns the number of args that it consumed.
func cutOption(args []string) (option, value string, wordCount int) {
	word, isOption := strings.CutPrefix(args[0], "-")
	if !isOption {
		return "", "", 0
	}
	if value, hasInlineValue := strings.CutPrefix(word, "D"); hasInlineValue && value != "" {
		return "D", value, 1
	}
	option, value, hasInlineValue := strings.Cut(strings.TrimPrefix(word, "-"), "=")
	switch {
	case hasInlineValue:
		return option, value, 1
	case len(args) > 1:
		return option, args[1], 2
	}
	return option, "", 0
}

func (d *driverDescriptor) getOptionHandler(option string) func(value string) error {
	switch option {
	case "D":
		return d.defineProperty
	case "conf":
		return d.readConfFile
	case "fs":
		return func(value string) error { return d.defineProperty("fs.defaultFS=" + value) }
	case "jt":
		return func(value string) error { return d.defineProperty("mapred.job.tracker=" + value) }
	case "libjars":
		return func(list string) error { return d.addCacheFiles(&d.Tmpjars, list) }
	case "files":
		return func(list string) error { return d.addCacheFiles(&d.Tmpfiles, list) }
	case "archives":
		return func(list string) error { return d.addCacheFiles(&d.Tmparchives, list) }
	case "tokenCacheFile":
		return func(string) error {
			return fault.New(fault.Unsupported, "-tokenCacheFile is not supported").WithHint("remove it: the daemon gets each job's tokens")
		}
	}
	return nil
}

func (d *driverDescriptor) defineProperty(assignment string) error {
	name, value, ok := strings.Cut(assignment, "=")
	if !ok {
		return fault.New(fault.BadDescriptor, "-D %s has no value", assignment).WithHint("write -D name=value")
	}
	d.setProperty(d.definedProperties, name, value)
	return nil
}

// setProperty sets name in layer. A name that a descriptor reserves as a short key is passed to the program as -D
// instead.
func (d *driverDescriptor) setProperty(layer map[string]string, name, value string) {
	if slices.Contains(bundle.ListReservedKeys(), strings.ToLower(name)) {
		d.Args = append(d.Args, "-D", name+"="+value)
	} else {
		layer[conf.GetCanonicalName(name)] = value
	}
}

func (d *driverDescriptor) readConfFile(file string) error {
	data, err := os.ReadFile(parseLocalPath(file))
	if err != nil {
		return wrapReadError(err)
	}
	properties, err := conf.ParseProperties(data)
	if err != nil {
		return fault.New(fault.BadDescriptor, "-conf %s: %v", file, err).WithHint("give a Hadoop configuration file")
	}
	for _, property := range properties {
		if property.HasValue {
			d.setProperty(d.Conf, property.Name, property.Value)
		}
	}
	return nil
}

// addCacheFiles appends the items of list to refs, and packs each local file in its own directory so that two may have
// the same name.
func (d *driverDescriptor) addCacheFiles(refs *[]string, list string) error {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		if strings.Contains(item, ":/") && !strings.HasPrefix(item, "file:") {
			*refs = append(*refs, item)
			continue
		}
		file, link, _ := strings.Cut(item, "#")
		sources := []string{parseLocalPath(file)}
		if dir, wildcard := strings.CutSuffix(sources[0], "*"); wildcard {
			if sources, _ = filepath.Glob(filepath.Join(dir, "*.[jJ][aA][rR]")); len(sources) == 0 {
				return fault.New(fault.MissingFile, "%s matches no jar", item).WithHint("correct the path")
			}
		}
		for _, source := range sources {
			base, link := filepath.Base(source), link
			// The daemon ignores a dot-file, so it is renamed and linked under its original name.
			if strings.HasPrefix(base, ".") {
				base, link = "_"+base, cmp.Or(link, base)
			}
			name := path.Join("shipped", strconv.Itoa(len(d.localBundle.files)), base)
			if err := d.localBundle.addPath(name, source); err != nil {
				return err
			}
			if link != "" {
				name += "#" + link
			}
			*refs = append(*refs, name)
		}
	}
	return nil
}
