package bundle_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

func TestTOMLLiteralsKeepTheirSpelling(t *testing.T) {
	const template = "id = @ # 1.10\n'my.list' = [ # 2.0\n @,\n '@', @]\n[conf]\nmy = {1 = @, inner = {2 = [@]}, 3.4 = @}\n5 = @"
	checkSpelling := func(t interface{ Fatalf(string, ...any) }, literal string) {
		job, err := resolveText(newOptions(), "job.toml", strings.ReplaceAll(template, "@", literal))
		if err != nil {
			t.Fatalf("%s: %v", literal, err)
		}
		values := append(strings.Split(job.Conf.Get("my.list"), ","), job.ID, job.Conf.Get("my.1"), job.Conf.Get("my.inner.2"), job.Conf.Get("my.3.4"), job.Conf.Get("5"))
		for _, actual := range values {
			if actual != literal {
				t.Fatalf("%s became %q", literal, values)
			}
		}
	}
	for _, literal := range []string{
		"2027.10", "007", "1e3", "0x10", "0o17", "1_000", "+5", "-0.0", "inf", "nan", "99999999999999999999", "2027-01-02", "03:04", "03:04:05.50",
		"2027-01-02 03:04:05", "2027-01-02t03:04:05z", "2027-01-02T03:04:05+00:00",
	} {
		checkSpelling(t, literal)
	}
	proptest.Check(t, func(t *rapid.T) {
		checkSpelling(t, rapid.StringMatching(`[+-]?[0-9][0-9_]{0,20}(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?`).Draw(t, "literal"))
	})
}

func TestNumericKeysAcceptTOMLNotation(t *testing.T) {
	job := resolveValidJob(t, newOptions(), "job.toml", `reducers = 0x10
timeout = 3_600
day_offset = -010
name = 1_000
mapred.max.split.size = 67_108_864
mapred.min.split.size = 1e3
io.sort.spill.percent = 0.80
mapreduce.output.basename = 2027_01`)
	assertRawValues(t, job.Conf, "mapred.reduce.tasks=16", "jobdrop.date=2026-12-23", "mapred.job.name=1_000", "mapred.max.split.size=67108864",
		"mapred.min.split.size=1000", "io.sort.spill.percent=0.80", "mapreduce.output.basename=2027_01")
	if job.Timeout != time.Hour {
		t.Errorf("timeout = %v", job.Timeout)
	}
	_, err := resolveText(newOptions(), "job.toml", "id = 007\nreducers = 2027-01-02")
	assertFault(t, err, fault.BadDescriptor, "line 2: reducers")
}

// FuzzDecodeTOML checks that a document that the library accepts keeps its structure and its strings.
func FuzzDecodeTOML(f *testing.F) {
	f.Add(descriptorBySyntax["job.toml"])
	f.Add("[[1]]\n2 = [[3, {4 = 5}], '''6'''', 1979-05-27 07:32:00Z]\n[1.'a = 7']\n8 = \"\\\" = 9\"")
	f.Fuzz(func(t *testing.T, text string) {
		var expected map[string]any
		if _, err := toml.Decode(text, &expected); err != nil || strings.Contains(describeStructure(expected), `\uffff`) {
			t.Skip()
		}
		actual, err := bundle.DecodeTOML(text)
		if err != nil || describeStructure(actual) != describeStructure(expected) {
			t.Errorf("decoded %v, %v; expected %v", actual, err, expected)
		}
	})
}

// describeStructure formats a decoded value with a placeholder for each number, date and time.
func describeStructure(value any) string {
	children := map[any]string{}
	switch value := value.(type) {
	case string, bool:
		return fmt.Sprintf("%#v", value)
	case map[string]any:
		for key, item := range value {
			children[key] = describeStructure(item)
		}
	case []map[string]any:
		for i, item := range value {
			children[i] = describeStructure(item)
		}
	case []any:
		for i, item := range value {
			children[i] = describeStructure(item)
		}
	default:
		return "literal"
	}
	return fmt.Sprint(children)
}
