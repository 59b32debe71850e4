package jobclass

import (
	"archive/zip"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

var update = flag.Bool("update", false, "write library.txt from Hadoop's jars")

const libraryHeader = `# Hadoop's mappers, reducers, partitioners, formats and Writables, their ancestors, and the
# types that are a class in one generation and an interface in the other.
# Written by: go test ./internal/hadoop/jobclass -run TestLibraryTable -update
# Columns: generations, name, kind, supertypes, generic signature, methods. ~ is org.apache.hadoop.
`

func TestLibraryTableMatchesHadoopsJars(t *testing.T) {
	hadoop1 := loadHadoopClasses(t, sandboxtest.GetSharedCluster(t, sandbox.JobTracker))
	hadoop3 := loadHadoopClasses(t, sandboxtest.GetSharedCluster(t, sandbox.YARN))
	generations := map[string]string{} // by row
	for _, row := range buildTableRows(hadoop1, hadoop3) {
		generations[row] += "1"
	}
	for _, row := range buildTableRows(hadoop3, hadoop1) {
		generations[row] += "3"
	}
	expected := libraryHeader
	for _, row := range slices.Sorted(maps.Keys(generations)) {
		expected += generations[row] + " " + row + "\n"
	}
	if *update {
		require.NoError(t, os.WriteFile("library.txt", []byte(expected), 0o644))
	} else if diff := cmp.Diff(expected, libraryTable); diff != "" {
		t.Errorf("library.txt (-jars +table):\n%s", diff)
	}
}

// listHadoopJars lists the jars on a cluster's classpath whose names start with "hadoop-".
func listHadoopJars(t *testing.T, c *sandbox.Cluster) []string {
	var jars []string
	for _, entry := range filepath.SplitList(c.Classpath) {
		if dir, ok := strings.CutSuffix(entry, "*"); ok {
			found := require.Value(filepath.Glob(dir + "hadoop-*.jar"))(t)
			jars = append(jars, found...)
		}
	}
	return jars
}

func loadHadoopClasses(t *testing.T, c *sandbox.Cluster) library {
	classes := library{}
	for _, path := range listHadoopJars(t, c) {
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		defer archive.Close()
		for _, file := range archive.File {
			name, isClass := strings.CutSuffix(strings.ReplaceAll(file.Name, "/", "."), ".class")
			if !isClass || !isHadoopClass(name) {
				continue
			}
			content, err := file.Open()
			require.NoError(t, err)
			data, err := io.ReadAll(content)
			require.NoError(t, err)
			if classes[name], err = classfile.Parse(data); err != nil || classes[name].Name != name {
				t.Fatalf("%s in %s: %v", name, path, err)
			}
		}
	}
	return classes
}

func buildTableRows(own, other library) []string {
	l := &loader{library: own, classes: map[string]*class{}, hierarchies: map[string]*hierarchy{}, path: newEmptyClasspath()}
	included := map[string]bool{}
	for name, c := range own {
		g := l.loadHierarchy(name)
		hasRole := slices.ContainsFunc(allRoles, func(r *role) bool { return r.getSupportedAPIs(g) != 0 })
		isRecord := g.isSubtypeOf(ioPackage+"Writable") && c.Flags.Has(classfile.Public) && getPackage(name) == ioPackage && !strings.Contains(name, "$")
		changedKind := other[name] != nil && other[name].Flags.Has(classfile.Interface) != c.Flags.Has(classfile.Interface)
		isCommonBase := slices.Contains([]string{"mapred.MapReduceBase", "conf.Configured", "util.Tool"}, strings.TrimPrefix(name, hadoopPackage))
		if hasRole || isRecord || changedKind || isCommonBase {
			for ancestor := range g.ancestors {
				included[ancestor] = own[ancestor] != nil
			}
		}
	}
	var rows []string
	for name, known := range included {
		if known {
			rows = append(rows, formatTableRow(own[name]))
		}
	}
	return rows
}

func formatTableRow(c *classfile.Class) string {
	kind := "class"
	for name, flags := range kindFlags {
		if c.Flags&(classfile.Abstract|classfile.Interface) == flags {
			kind = name
		}
	}
	signature := "-"
	if c.Signature != "" {
		signature = strings.ReplaceAll(c.Signature, "org/apache/hadoop/", "~")
	}
	supertypes := strings.ReplaceAll(strings.Join(append([]string{c.Super}, c.Interfaces...), ","), hadoopPackage, "~")
	fields := []string{strings.TrimPrefix(c.Name, hadoopPackage), kind, supertypes, signature}
	if slices.ContainsFunc(c.Methods, func(m *classfile.Method) bool { return m.Name == checkOutputSpecs }) {
		fields = append(fields, checkOutputSpecs)
	}
	return strings.Join(fields, " ")
}
