package bundle_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/magiconair/properties"
	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/proptest"
)

func TestAmbiguousPropertyLinesAreRefused(t *testing.T) {
	for expectedText, lines := range map[string][]string{
		`\\ for each backslash`: {
			`output=\reports\w`, `output=\reports`, `mapred.output.dir=\tmp`, `output=reports\w`, `output=\users\x`, `input=/a,\reports`,
			`my.regex=\d+\.csv`, `my.dir=C:\temp`, `map_command=grep \d`, `id=\r1`,
		},
		"line of its own": {
			"mapred.output.compress=true # gzip", "my.key=true\t#gzip", "my.key= # none", "args=/in /out # both", "map_command=cat # copy",
			"name=report # daily",
		},
		"remove them":    {`mapred.output.compress="true"`, "mapred.output.compress=true;", "io.sort.factor=10 // more", `mapred.output.dir="/x"`},
		"without -D":     {"-Dk=v", "-D k=v", "-Dmapred.reduce.tasks=2", "--conf k=v", "-input /logs"},
		"no other word":  {"export k=v", "SET mapred.reduce.tasks = 2", "fetch output = true", "declare -x k=v"},
		"two separators": {"my.key == 1", "my.key := 1"},
	} {
		for _, line := range lines {
			t.Run(line, func(t *testing.T) {
				_, err := resolveText(newOptions(), "job.properties", "a.b=1\n"+line+"\n")
				assertFault(t, err, fault.BadDescriptor, "job.properties, line 2", expectedText)
			})
		}
	}
}

func TestUnambiguousPropertyLinesAreAccepted(t *testing.T) {
	for line, expected := range map[string]string{
		`my.x=#fff`: "#fff", `my.x = #`: "#", `my.x=a#b`: "a#b", `my.x=a \# b`: "a # b", `my.x=\t`: "\t", `my.x=\\d+`: `\d+`,
		`my.x=C\:\\temp`: `C:\temp`, `my.x="quoted"`: `"quoted"`, `my.x -Da=b`: "-Da=b", `my.x==`: "=", `my.x=a=b`: "a=b",
	} {
		assertRawValues(t, resolveValidJob(t, newOptions(), "job.properties", line).Conf, "my.x="+expected)
	}
	job := resolveValidJob(t, newOptions(), "job.properties", "name=report #2\nmap_command=awk '{print \" # \"}'\ninput=/a\\,b,/c")
	assertRawValues(t, job.Conf, "mapred.job.name=report #2")
	assertRefs(t, job.Inputs, newClusterRef("/a,b", ""), newClusterRef("/c", ""))
	if job.MapCommand != `awk '{print " # "}'` {
		t.Errorf("map_command = %q", job.MapCommand)
	}
}

// storeEscaper escapes a value as java.util.Properties.store does, but for a leading space.
var storeEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "=", `\=`, ":", `\:`, "#", `\#`, "!", `\!`, "é", `\u00E9`)

func TestStoredPropertiesAreReadAsJavaReadsThem(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		keys := rapid.StringMatching(`my\.[a-z: ]{0,5}z`)
		values := rapid.StringMatching(`[a-zC:=#!"\\\té词][a-z:=#!"',;/\\ \t\né词]{0,9}z`)
		stored := rapid.MapOfN(keys, values, 1, 5).Draw(t, "properties")
		var text strings.Builder
		for _, key := range slices.Sorted(maps.Keys(stored)) {
			text.WriteString(strings.ReplaceAll(storeEscaper.Replace(key), " ", `\ `) + "=" + storeEscaper.Replace(stored[key]) + "\n")
		}
		job, err := resolveText(newOptions(), "job.properties", text.String())
		if err != nil {
			t.Fatal(err)
		}
		reference := properties.MustLoadString(text.String()).Map()
		for key, expected := range stored {
			if actual, _ := job.Conf.GetRaw(key); actual != expected || actual != reference[key] {
				t.Fatalf("%q = %q, expected %q, in\n%s", key, actual, expected, &text)
			}
		}
	})
}
