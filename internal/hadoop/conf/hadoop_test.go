package conf_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestValuesMatchHadoop(t *testing.T) {
	for kind, names := range map[sandbox.Kind]conf.Names{sandbox.JobTracker: conf.Hadoop1Names, sandbox.YARN: conf.Hadoop2Names} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			cluster := sandboxtest.GetSharedCluster(t, kind)
			var queries, expectedValues []string
			addQuery := func(files, name, expected string) {
				queries, expectedValues = append(queries, files+"\t"+name), append(expectedValues, expected)
			}

			// Written under the new name alone on Hadoop 3, so that its own table must agree with ours.
			job := newVariablesConf()
			job.Set("my.<text>", specialCharacterText)
			for _, current := range conf.CanonicalNames {
				job.Set(current, "value of "+current)
			}
			jobXML := filepath.Join(writeFiles(t, map[string]string{"job.xml": string(job.EncodeXML(names))}), "job.xml")
			for old, current := range conf.CanonicalNames {
				addQuery(jobXML, old, "value of "+current)
				addQuery(jobXML, current, "value of "+current)
			}
			addQuery(jobXML, "my.<text>", specialCharacterText)
			for i, test := range expansions {
				if kind == sandbox.YARN || !test.since2 {
					addQuery(jobXML, fmt.Sprint("test.", i), test.expected)
				}
			}

			dir := writeFiles(t, siteDir)
			for name, expected := range siteValues {
				addQuery(filepath.Join(dir, "core-site.xml")+","+filepath.Join(dir, "mapred-site.xml"), name, expected)
			}

			list := filepath.Join(writeFiles(t, map[string]string{"queries": strings.Join(queries, "\n")}), "queries")
			results := strings.Fields(sandboxtest.RunJava(t, cluster, sandboxtest.CompileJava(t, cluster, "testdata/Read.java"), "Read", list))
			if len(results) != len(queries) {
				t.Fatalf("%d answers to %d queries", len(results), len(queries))
			}
			for i, result := range results {
				if actual, _ := base64.StdEncoding.DecodeString(result[1:]); string(actual) != expectedValues[i] {
					t.Errorf("%s: Hadoop reads %q, expected %q", queries[i], actual, expectedValues[i])
				}
			}
		})
	}
}
