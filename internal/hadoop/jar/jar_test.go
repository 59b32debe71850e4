package jar

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

func writeJar(t testing.TB, name string, entries ...zipEntry) File {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, buildZip(t, entries...), 0o644))
	return File{name, path}
}

func openJar(t testing.TB, file File) *Jar {
	j := require.Value(Open(file.Name, file.Path))(t)
	t.Cleanup(func() { j.Close() })
	return j
}

func writeJobJar(t *testing.T, name string) File {
	library := func(class string) string {
		return string(buildZip(t, zipEntry{name: class + ".class", content: class}))
	}
	return writeJar(t, name,
		zipEntry{name: "a/Top$Inner$Most.class", content: name},
		zipEntry{name: "a/Größe.class"},
		zipEntry{name: "classes/b/Loose.class"},
		zipEntry{name: "lib/broken.jar", content: "no jar"},
		zipEntry{"lib/stored.jar", library("c/Stored"), true},
		zipEntry{name: "lib/one.jar", content: library("c/One")},
		zipEntry{name: "lib/two.JAR", content: library("c/Two")},
		zipEntry{name: "lib/deeper/three.jar", content: library("c/Three")},
	)
}

func TestHasClass(t *testing.T) {
	j := openJar(t, writeJobJar(t, "mein Job ä.jar"))
	for class, expected := range map[string]bool{
		"a.Top$Inner$Most": true, "a.Top.Inner.Most": true, "a.Top.Inner$Most": true, "a.Größe": true,
		"b.Loose": true, "c.Stored": true, "c.One": true, "c.Two": true,
		"c.Three": false, "a.Top": false, "a/Größe": false, "a.größe": false, "": false,
	} {
		if j.HasClass(class) != expected {
			t.Errorf("Has(%q) is %v", class, !expected)
		}
	}
}

func TestClasspath(t *testing.T) {
	library := writeJobJar(t, "library.jar")
	path := NewClasspath(writeJobJar(t, "job.jar"), library, File{"absent.jar", "/absent.jar"})
	defer path.Close()
	for name, expected := range map[string][3]string{
		"a.Top.Inner.Most": {"a.Top$Inner$Most", "job.jar", "job.jar"},
		"c.Two":            {"c.Two", "job.jar!/lib/two.JAR", "c/Two"},
		"c.Stored":         {"c.Stored", "job.jar!/lib/stored.jar", "c/Stored"},
	} {
		if class, err := path.FindClass(name); err != nil || class == nil || [3]string{class.Name, class.Jar, string(class.Bytes)} != expected {
			t.Errorf("Find(%q) = %+v, %v", name, class, err)
		}
	}
	if _, err := path.FindClass("a.Gone"); err == nil || !strings.Contains(err.Error(), "absent.jar") {
		t.Errorf("a search that reaches an absent jar returned %v", err)
	}

	// Hadoop does not unpack a library jar.
	libraries := NewClasspath(File{}, library)
	defer libraries.Close()
	if actual := slices.Collect(libraries.ListClassNames()); !slices.Equal(actual, []string{"a.Top$Inner$Most", "a.Größe"}) {
		t.Errorf("a library has %q", actual)
	}
	if class, err := libraries.FindClass("c.One"); class != nil || err != nil {
		t.Errorf("found %+v, %v", class, err)
	}
}

func TestHugeClassIsNotRead(t *testing.T) {
	path := NewClasspath(writeJar(t, "app.jar", zipEntry{"A.class", strings.Repeat("x", MaxClassBytes+1), true}))
	defer path.Close()
	if _, err := path.FindClass("A"); fault.As(err) == nil || fault.As(err).Code != fault.LimitExceeded {
		t.Errorf("actual %v", err)
	}
}

func TestTooManyInnerJars(t *testing.T) {
	file := writeJar(t, "app.jar", slices.Repeat([]zipEntry{{name: "lib/a.jar", stored: true}}, MaxInnerJars+1)...)
	if _, err := Open(file.Name, file.Path); fault.As(err) == nil || fault.As(err).Code != fault.LimitExceeded {
		t.Errorf("actual %v", err)
	}
}

func TestMainClass(t *testing.T) {
	for manifest, expected := range map[string]string{
		"Manifest-Version: 1.0\r\nMain-Class: org.exam\r\n ple.Main\r\n\r\n": "org.example.Main",
		"main-class: org/example/Main \n":                                    "org.example.Main",
		"Manifest-Version: 1.0\n\nName: a\nMain-Class: a.Section\n":          "",
	} {
		if actual := openJar(t, writeJar(t, "app.jar", zipEntry{name: manifestPath, content: manifest})).ReadMainClass(); actual != expected {
			t.Errorf("%q: actual %q", manifest, actual)
		}
	}
	if actual := openJar(t, writeJar(t, "app.jar")).ReadMainClass(); actual != "" {
		t.Errorf("with no manifest: actual %q", actual)
	}
}

func TestIsHadoopUsesContent(t *testing.T) {
	const core = "org/apache/hadoop/conf/Configuration.class"
	for classes, expected := range map[string]bool{
		core + " module-info.class core-default.xml":            true,
		core + " org/example/Mapper.class":                      false,
		core + " org/apache/hadoop/hbase/HConstants.class":      false,
		"org/apache/hadoop/mapred/lib/SomeonesOwnFormat.class ": false,
	} {
		var entries []zipEntry
		for name := range strings.FieldsSeq(classes) {
			entries = append(entries, zipEntry{name: name})
		}
		if openJar(t, writeJar(t, "hadoop-core.jar", entries...)).IsHadoop() != expected {
			t.Errorf("%s: actual %v", classes, !expected)
		}
	}
}

func BenchmarkOpenFatJar(b *testing.B) {
	entries := generateRandomEntries(1, 60_000, 0)
	for i := range entries {
		entries[i].name, entries[i].stored = "com/example/some/deeply/nested/library/"+entries[i].name, true
	}
	file := writeJar(b, "fat.jar", entries...)
	for b.Loop() {
		j, err := Open(file.Name, file.Path)
		if err != nil || !j.HasClass("com.example.some.deeply.nested.library.a.C59999") {
			b.Fatal(err)
		}
		j.Close()
	}
}
