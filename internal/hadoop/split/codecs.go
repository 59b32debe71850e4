package split

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	codecsKey    = "io.compression.codecs"
	codecPackage = "org.apache.hadoop.io.compress."

	// bzip2Suffix is the suffix of the only known splittable codec.
	bzip2Suffix = ".bz2"
)

var codecSuffixes = map[string]string{
	codecPackage + "DefaultCodec":   ".deflate",
	codecPackage + "DeflateCodec":   ".deflate",
	codecPackage + "GzipCodec":      ".gz",
	codecPackage + "BZip2Codec":     bzip2Suffix,
	codecPackage + "SnappyCodec":    ".snappy",
	codecPackage + "Lz4Codec":       ".lz4",
	codecPackage + "ZStandardCodec": ".zst",

	"com.hadoop.compression.lzo.LzoCodec":  ".lzo_deflate",
	"com.hadoop.compression.lzo.LzopCodec": ".lzo",
}

// codecs are the compression codecs that a job's tasks select from by file name.
type codecs struct {
	suffixes     []string
	foldCase     bool
	unknownClass string // a configured codec whose suffix is unknown

	hasUnreadJars bool // the job has jars whose services are not known
}

func getConfiguredCodecs(job *conf.Conf, gen hadoop.Generation) codecs {
	c := codecs{foldCase: gen == hadoop.Hadoop3}
	switch {
	case gen != hadoop.Hadoop1: // these are registered regardless of codecsKey
		c.suffixes = []string{".deflate", ".gz", bzip2Suffix, ".snappy", ".lz4", ".zst"}
	case job.Get(codecsKey) == "":
		c.suffixes = []string{".deflate", ".gz", bzip2Suffix, ".snappy"}
	}
	return c.addClasses(job.List(codecsKey))
}

func (c codecs) addClasses(classes []string) codecs {
	c.suffixes = slices.Clip(c.suffixes)
	for _, class := range classes {
		if suffix, known := codecSuffixes[class]; known {
			c.suffixes = append(c.suffixes, suffix)
		} else {
			c.unknownClass = class
		}
	}
	return c
}

// loadServiceCodecs adds the codecs that tasks find through ServiceLoader, which Hadoop 1 does not use.
func (p *planner) loadServiceCodecs() (codecs, error) {
	if p.FindServiceCodecs == nil {
		return p.codecs, nil
	}
	classes, complete, err := p.FindServiceCodecs()
	c := p.codecs.addClasses(classes)
	c.hasUnreadJars = !complete
	return c, err
}

var (
	// thirdPartySuffixes are those of common codecs, which a jar on the cluster's own classpath may register.
	thirdPartySuffixes = []string{".lzo", ".lzo_deflate", ".xz", ".lzma", ".br", ".zstd", ".sz", ".4mc", ".4mz", ".bgz", ".bgzf"}
	// textSuffixes are suffixes that no codec uses.
	textSuffixes = []string{"", ".txt", ".csv", ".tsv", ".log", ".json", ".jsonl", ".xml"}
)

// findCodecsForFile returns the codecs that decide whether the named file is split, or ErrNeedsJava if they are not
// all known.
func (p *planner) findCodecsForFile(name string) (c codecs, err error) {
	c = p.codecs
	suffix := strings.ToLower(path.Ext(name))
	if p.Generation != hadoop.Hadoop1 && !slices.Contains(textSuffixes, suffix) {
		if c, err = p.getCodecs(); err != nil {
			return c, err
		}
		if !slices.Contains(c.suffixes, suffix) && (c.hasUnreadJars || slices.Contains(thirdPartySuffixes, suffix)) {
			return c, fmt.Errorf("%w: a codec for %s may be registered as a service", ErrNeedsJava, suffix)
		}
	}
	if c.unknownClass != "" {
		return c, fmt.Errorf("%w: codec %s", ErrNeedsJava, c.unknownClass)
	}
	return c, nil
}

// isSplittable reports whether a format with policy splits the file name, given the codecs in c.
func (c codecs) isSplittable(policy splitPolicy, name string) bool {
	if policy == splitAll || policy == splitNone {
		return policy == splitAll
	}
	if c.foldCase {
		name = strings.ToLower(name)
	}
	i := slices.IndexFunc(c.suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	return i < 0 || policy == splitIfCodecAllows && c.suffixes[i] == bzip2Suffix
}
