package submitter_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

// bash is the oracle, for every name of up to three characters of the alphabet.
func TestEscapeForLaunchScript(t *testing.T) {
	alphabet := strings.Split("$`\"\\'(){[!#*.- _1é", "")
	var script, expected strings.Builder
	for _, first := range alphabet {
		for _, second := range append(alphabet, "") {
			for _, third := range append(alphabet, "") {
				fmt.Fprintf(&script, "printf '%%s\\n' \"%s\"\n", submitter.EscapeForLaunchScript(first+second+third))
				fmt.Fprintln(&expected, first+second+third)
			}
		}
	}
	bash := exec.CommandContext(t.Context(), "bash")
	bash.Dir, bash.Stdin = t.TempDir(), strings.NewReader(script.String())
	if output, err := bash.CombinedOutput(); err != nil || string(output) != expected.String() {
		t.Errorf("bash changed a name: %v\n%.500s", err, output)
	}
}

func TestCheckCacheFiles(t *testing.T) {
	type cacheFiles = submitter.CacheFiles
	link := func(name string) []hadoop.CacheFile { return []hadoop.CacheFile{{Link: name}} }
	remote := func(path string) []hadoop.CacheFile {
		return []hadoop.CacheFile{{FileInfo: hadoop.FileInfo{Path: path}, Link: "plain"}}
	}
	for _, test := range []struct {
		files     cacheFiles
		refusedBy string // the generations
	}{
		{cacheFiles{Files: link("a$b.csv")}, "23"},
		{cacheFiles{Files: link("a$b.csv"), IsStreaming: true}, ""},
		{cacheFiles{Files: link("A$B.class")}, ""},
		{cacheFiles{Files: link("price$.csv")}, ""},
		{cacheFiles{Files: link("a\nb"), IsStreaming: true}, "123"},
		{cacheFiles{Archives: link("a\xffb")}, "123"},
		{cacheFiles{Files: link("a b")}, "1"},
		{cacheFiles{Files: link("-n")}, "2"},
		{cacheFiles{Files: link("a:b")}, "23"},
		{cacheFiles{Files: link("*")}, "23"},
		{cacheFiles{Files: link("container_tokens")}, "23"},
		{cacheFiles{Jar: remote("/a$b.jar")}, "23"},
		{cacheFiles{Libraries: remote("/a$b/é c.jar")}, ""},
		{cacheFiles{Libraries: remote("/a,b.jar")}, "1"},
		{cacheFiles{Libraries: remote("/it's/a.jar")}, "1"},
		{cacheFiles{Files: remote("/a b/c")}, "1"},
		{cacheFiles{Files: remote("/a;b")}, ""},
		{cacheFiles{Archives: remote("/a;b.zip")}, "1"},
		{cacheFiles{Archives: remote("/it's.tar")}, "123"},
		{cacheFiles{Libraries: remote("/a.jar"), Files: remote("/a.jar")}, "23"},
		{cacheFiles{Archives: remote("/a.jar"), Files: remote("/a.jar")}, ""},
	} {
		refusedBy := ""
		for _, generation := range []hadoop.Generation{hadoop.Hadoop1, hadoop.Hadoop2, hadoop.Hadoop3} {
			if submitter.CheckCacheFiles(generation, test.files) != nil {
				refusedBy += fmt.Sprint(generation)
			}
		}
		if refusedBy != test.refusedBy {
			t.Errorf("%+v: refused by %q, expected %q", test.files, refusedBy, test.refusedBy)
		}
	}
}

func TestCheckLaunchScriptText(t *testing.T) {
	for _, test := range []struct {
		bundleName, key, value string
		isRefused              bool
	}{
		{"a$b", "mapreduce.map.java.opts", "-Dname=a$b", true},
		{"a b", "yarn.app.mapreduce.am.command-opts", "-Dname=a b", true},
		{"a$b", "mapreduce.reduce.env.NAME", "a$b", true},
		{"a$b", "mapreduce.job.name", "a$b", false},
		{"daily", "mapreduce.map.env", "NAME=daily,LIB=$PWD/lib", false},
		{"daily", "mapreduce.map.log.level", "INFO WARN", true},
		{"daily", "mapreduce.job.log4j-properties-file", "/conf/a$b.properties", true},
		{"daily", "mapreduce.map.log.level", "DEBUG", false},
	} {
		c := conf.New()
		c.Set(test.key, test.value)
		if refusal := submitter.CheckLaunchScriptText(c, test.bundleName); (refusal != nil) != test.isRefused {
			t.Errorf("%+v: actual %v", test, refusal)
		}
	}
}
