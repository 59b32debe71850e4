package kerberos

import (
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const testRules = `
	RULE:[2:$1@$0]([nd]n@CORP)s/.*/hdfs/
	RULE:[2:$2-$1](web\d+-.*)s/(\w+)-(\w+)/$2_$1/
	RULE:[1:$1@$0](.*@AD)s/@.*///L RULE:[1:$1](a.a.)s/a/o/ RULE:[1:$1](b.b.)s/b/p/g
	RULE:[1:x$1](xplain)
	DEFAULT`

var shortNames = map[string]string{
	"nn/host@CORP": "hdfs", "xnn/host@CORP": "xnn", "app/web12@CORP": "app_web12", "Alice@AD": "alice",
	"abab@CORP": "obab", "bobo@CORP": "popo", "plain@CORP": "xplain", "etl@CORP": "etl", "etl@OTHER": "",
}

func TestResolveShortName(t *testing.T) {
	for principal, expected := range shortNames {
		name, realm, _ := strings.Cut(principal, "@")
		if actual, err := resolveShortName(testRules, strings.Split(name, "/"), realm, "CORP"); actual != expected || err != nil {
			t.Errorf("%s is %q, %v; expected %q", principal, actual, err, expected)
		}
	}
	for _, bad := range []string{"RULE:[1:$1", "default", "RULE:[1:$1]([)"} {
		if _, err := resolveShortName(bad, []string{"etl"}, "CORP", "CORP"); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestShortNamesMatchJava(t *testing.T) {
	cluster := sandboxtest.GetSharedCluster(t, sandbox.YARN)
	args, expected := []string{"CORP", testRules}, ""
	for principal, name := range shortNames {
		args, expected = append(args, principal), expected+name+"\n"
	}
	if actual := sandboxtest.RunJava(t, cluster, sandboxtest.CompileJava(t, cluster, "testdata/ShortNames.java"), "ShortNames", args...); actual != expected {
		t.Errorf("for %q Java returned %q, not %q", args[2:], actual, expected)
	}
}

func TestExpandPrincipal(t *testing.T) {
	for address, expected := range map[string]string{"RM.Example.test:8032": "rm/rm.example.test@R", "host": "rm/host@R"} {
		if actual := ExpandPrincipal("rm/_HOST@R", address); actual != expected {
			t.Errorf("%s returned %s", address, actual)
		}
	}
}

func FuzzShortName(f *testing.F) {
	f.Add(testRules, "nn/host")
	f.Fuzz(func(t *testing.T, rules, name string) {
		if short, err := resolveShortName(rules, strings.Split(name, "/"), "CORP", "CORP"); err != nil && short != "" {
			t.Errorf("actual both %q and %v", short, err)
		}
	})
}
