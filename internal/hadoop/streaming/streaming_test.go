package streaming

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

func newConf(pairs ...string) *conf.Conf {
	c := conf.New()
	for pair := range slices.Chunk(pairs, 2) {
		c.Set(pair[0], pair[1])
	}
	return c
}

func TestTextInputDefaultsToCatMapper(t *testing.T) {
	for format, expected := range map[string]string{textInputFormat: "cat", "org.apache.hadoop.mapred.SequenceFileInputFormat": ""} {
		job := newConf(inputFormatKey, format)
		if err := Configure(job, Commands{Reduce: "uniq -c"}); err != nil || job.Get("stream.map.streamprocessor") != expected {
			t.Errorf("%s: actual %q, %v; expected %q", format, job.Get("stream.map.streamprocessor"), err, expected)
		}
	}
}

func TestInvalidJobsAreRejected(t *testing.T) {
	for _, c := range []struct {
		job      *conf.Conf
		commands Commands
		expected fault.Code
	}{
		{newConf(), Commands{Map: ` "" `}, fault.BadDescriptor},
		{newConf("mapred.mapper.class", "org.example.Map"), Commands{Map: "cat"}, fault.BadDescriptor},
		{newConf(), Commands{Combine: "cat", Reduce: "aggregate"}, fault.BadDescriptor},
		{newConf(reducesKey, "some"), Commands{Map: "cat"}, fault.BadDescriptor},
		{newConf("mapreduce.reduce.class", "org.example.Sum"), Commands{Map: "cat"}, fault.MixedAPIs},
		{newConf("stream.io.identifier.resolver.class", "org.example.Resolver"), Commands{Map: "cat"}, fault.Unsupported},
	} {
		if err := Configure(c.job, c.commands); fault.As(err) == nil || fault.As(err).Code != c.expected {
			t.Errorf("%+v: actual %v, expected %s", c.commands, err, c.expected)
		}
	}
}

func TestListCommandFiles(t *testing.T) {
	for command, expected := range map[string]string{
		"cat":                              "",
		"/bin/cat":                         "",
		"map.py":                           "map.py",
		"./map.sh --fast words.txt":        "map.sh",
		"bin/map":                          "bin/map",
		"python3 map.py other.py":          "map.py",
		"/usr/bin/python3.11 -u ./map.py":  "map.py",
		"python -W ignore map.py":          "map.py",
		"python -m pkg.map data.py":        "",
		"python -c 'import a.py'":          "",
		"perl -lne print a.pl":             "",
		"env LC_ALL=C ruby mapper":         "mapper",
		`python3 "my 映射.py"`:               "my 映射.py",
		"venv/bin/python map.py":           "venv/bin/python|map.py",
		"bash -e run.sh":                   "run.sh",
		"sh -c 'python3 map.py | sort'":    "map.py",
		"awk -F , -f sum.awk":              "sum.awk",
		"grep setup.py":                    "",
		"python3 /opt/map.py":              "",
		"python3 ../map.py":                "",
		"org.apache.hadoop.mapred.lib.Foo": "",
	} {
		if required, _ := ListCommandFiles(command); strings.Join(required, "|") != expected {
			t.Errorf("%s needs %q, expected %q", command, required, expected)
		}
	}
	if _, optional := ListCommandFiles("mapper -x words.txt /etc/hosts"); !slices.Equal(optional, []string{"mapper", "words.txt"}) {
		t.Errorf("the possible files are %q", optional)
	}
}

func TestNormalizeScript(t *testing.T) {
	for script, expected := range map[string]string{
		"\uFEFF#!/bin/sh\r\ncat\r\n": "#!/bin/sh\ncat\n",
		"\uFEFF#!/bin/sh\ncat\n":     "#!/bin/sh\ncat\n",
		"#!/bin/sh\r\ntr -d '\r'":    "#!/bin/sh\ntr -d '\r'",
		"#!/bin/sh\nPK\r\n":          "#!/bin/sh\nPK\r\n",
		"\uFEFFdata\r\n":             "\uFEFFdata\r\n",
		"":                           "",
	} {
		if actual, changed := NormalizeScript([]byte(script)); string(actual) != expected || changed != (script != expected) {
			t.Errorf("%q: actual %q, %t; expected %q", script, actual, changed, expected)
		}
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(`sh -c "python3 'a b.py' ../c"`)
	f.Fuzz(func(t *testing.T, command string) {
		required, optional := ListCommandFiles(command)
		for _, name := range append(required, optional...) {
			if strings.HasPrefix(name, "/") || slices.Contains(strings.Split(name, "/"), "..") {
				t.Errorf("%q is outside the bundle", name)
			}
		}
	})
}
