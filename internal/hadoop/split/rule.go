package split

import (
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// The packages of Hadoop's input formats.
const (
	oldPackage = "org.apache.hadoop.mapred."
	newPackage = "org.apache.hadoop.mapreduce.lib.input."
)

// Rule describes how an input format splits its input.
type Rule struct {
	newAPI   bool
	policy   splitPolicy
	sequence bool // reads a MapFile's data, and has a minimum size
	byLines  bool
}

// splitPolicy selects the files that a format splits.
type splitPolicy int

const (
	splitAll splitPolicy = iota
	splitNone
	splitIfCodecAllows  // uncompressed files, and those with a splittable codec
	splitIfUncompressed // only uncompressed files
)

// GetRule returns the rule of one of Hadoop's own input formats, FileInputFormat
// included. It returns false for any other class, and for the format of
// MultipleInputs, which needs no rule of its own.
func GetRule(class string, gen hadoop.Generation) (Rule, bool) {
	switch class {
	case oldPackage + "lib.NLineInputFormat":
		return Rule{byLines: true}, true
	case newPackage + "NLineInputFormat":
		return Rule{newAPI: true, byLines: true}, true
	case "org.apache.hadoop.streaming.AutoInputFormat":
		return Rule{}, true
	case "org.apache.hadoop.streaming.StreamInputFormat":
		return Rule{policy: splitIfCodecAllows}, true
	case "org.apache.hadoop.streaming.mapreduce.StreamInputFormat":
		return Rule{newAPI: true, policy: splitIfCodecAllows}, gen == hadoop.Hadoop3
	}
	name, newAPI := strings.CutPrefix(class, newPackage)
	name, oldAPI := strings.CutPrefix(name, oldPackage)
	if newAPI == oldAPI {
		return Rule{}, false
	}
	rule := Rule{newAPI: newAPI}
	switch name {
	case "FileInputFormat":
	case "TextInputFormat":
		rule.policy = splitIfCodecAllows
	case "KeyValueTextInputFormat":
		if rule.policy = splitIfCodecAllows; newAPI && gen == hadoop.Hadoop1 {
			rule.policy = splitIfUncompressed
		}
	case "FixedLengthInputFormat":
		rule.policy = splitIfUncompressed
		return rule, gen != hadoop.Hadoop1
	case "SequenceFileInputFormat", "SequenceFileAsTextInputFormat", "SequenceFileAsBinaryInputFormat", "SequenceFileInputFilter":
		rule.sequence = true
	default:
		return Rule{}, false
	}
	return rule, true
}

// WithSplitable returns the rule of a subclass whose isSplitable is a constant.
func (r Rule) WithSplitable(always bool) Rule {
	if r.policy = splitNone; always {
		r.policy = splitAll
	}
	return r
}

// getMinSplitSize returns the format's lower bound on the split size.
func (r Rule) getMinSplitSize(gen hadoop.Generation) int64 {
	switch {
	case !r.sequence:
		return 1
	case gen == hadoop.Hadoop3:
		return 102400
	}
	return 2000
}
