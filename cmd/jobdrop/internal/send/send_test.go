package send_test

import (
	"archive/zip"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/testfiles"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

type files = map[string]string

func writeFiles(t *testing.T, tree files) {
	t.Helper()
	for name, content := range tree {
		testfiles.Write(t, name, content)
	}
}

func writeArchive(t *testing.T, localBundle *send.LocalBundle, drop string) *send.Upload {
	return require.Value(localBundle.WriteArchive(t.Context(), drop, func(int) {}))(t)
}

func readPackedFiles(t *testing.T, localBundle *send.LocalBundle) files {
	archive := require.Value(zip.OpenReader(writeArchive(t, localBundle, t.TempDir()).Archive))(t)
	defer archive.Close()
	found := files{}
	for _, file := range archive.File {
		if found[file.Name] = string(require.Value(io.ReadAll(require.Value(file.Open())(t)))(t)); file.Method != zip.Store {
			t.Errorf("%s is compressed", file.Name)
		}
	}
	return found
}

func TestArchiveContainsOnlyTheBundlesFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, files{
		"wc.JOB.toml": "mapper = 'a.M'\nclasses = 'b.Util'\ntmpjars = ['LIB\\x*.jar', 'file:/opt/far.jar', 'shared.jar']\n" +
			"tmpfiles = 'stop.txt#s'\ninput = ['./data', '/logs']\n",
		"wc.jar": testfiles.BuildZip(t, files{"a/M.class": ""}), "util.jar": testfiles.BuildZip(t, files{"b/Util.class": ""}), "old.jar": testfiles.BuildZip(t, files{"a/M.class": ""}),
		"other.job.toml": "", "other.jar": testfiles.BuildZip(t, files{"b/Util.class": ""}),
		"lib/x1.jar": "", "lib/y.jar": "", "far.jar": "", "stop.txt": "", "data/a/b": "", "data/.hidden": "", "logs/no": "",
		"py.job.properties": "map_command = python3 map.py\nuser.name = etl\n", "map.py": "",
		"dir/job.xml": "", "dir/lib/a.jar": "", "dir/.git/HEAD": "",
		"z.job.zip": testfiles.BuildZip(t, files{"z/job.toml": "", "z/a.jar": ""}),
	})
	for _, c := range []struct{ source, rename, name, files string }{
		{"wc.JOB.toml", "", "wc", ".jobdrop-siblings/loose .jobdrop-siblings/util.jar data/a/b far.jar job.toml lib/x1.jar stop.txt wc.jar"},
		{"wc.JOB.toml", "v2", "v2", ".jobdrop-siblings/loose .jobdrop-siblings/util.jar data/a/b far.jar job.toml lib/x1.jar stop.txt v2.jar"},
		{"py.job.properties", "", "py", ".jobdrop-siblings/loose job.properties map.py"},
		{"dir/", "", "dir", "job.xml lib/a.jar"},
		{"dir/job.xml", "", "dir", "job.xml lib/a.jar"},
		{"z.job.zip", "", "z", "z/a.jar z/job.toml"},
	} {
		localBundle, err := send.LoadBundle(c.source, c.rename, settings.Drop{})
		if err != nil {
			t.Errorf("%s: %v", c.source, err)
		} else if actual := strings.Join(slices.Sorted(maps.Keys(readPackedFiles(t, localBundle))), " "); actual != c.files || localBundle.Name != c.name {
			t.Errorf("%s returned %s: %s\nexpected %s: %s", c.source, localBundle.Name, actual, c.name, c.files)
		}
	}
	for source, code := range map[string]fault.Code{"nothing.job.toml": fault.MissingFile, "stop.txt": fault.MisnamedBundle, "lib": fault.MisnamedBundle} {
		if _, err := send.LoadBundle(source, "", settings.Drop{}); fault.As(err) == nil || fault.As(err).Code != code {
			t.Errorf("%s: the error is %v, expected %s", source, err, code)
		}
	}
}

func TestSiblingFileNeverReplacesTheDescriptorOrJar(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, files{
		"report.job.properties": "main=Report\ntmpfiles=*.properties", "job.properties": "main=Other",
		"wc.job.toml": "main = 'M'\ntmpjars = 'v*.jar'", "wc.jar": "new", "v2.jar": "old",
	})
	for source, packedAs := range map[string]string{"report.job.properties": "job.properties", "wc.job.toml": "v2.jar"} {
		_, err := send.LoadBundle(source, "v2", settings.Drop{})
		if cause := fault.As(err); cause == nil || cause.Code != fault.AmbiguousBundle || !strings.HasSuffix(cause.Message, "packed as "+packedAs) {
			t.Errorf("%s returned %v", source, err)
		}
	}
}

func TestParseCommandLine(t *testing.T) {
	t.Chdir(t.TempDir())
	buildJarWithMain := func(class string) string {
		return testfiles.BuildZip(t, files{"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\r\nMain-Class: " + class + "\r\n\r\n"})
	}
	writeFiles(t, files{
		"app.jar": testfiles.BuildZip(t, files{"a/Main.class": ""}), "examples.jar": buildJarWithMain("a.Driver"), "streaming.jar": buildJarWithMain("org.apache.hadoop.streaming.HadoopStreaming"),
		"a/u.jar": "first", "b/u.jar": "second", "map.py": "", ".netrc": "",
		"site.xml": "<configuration><property><name>x.y</name><value>file</value></property><property><name>x.z</name><value>file</value></property></configuration>",
	})
	for line, expected := range map[string]string{
		"app.jar a.Main": `main = "a.Main"; args = []`,
		"app.jar a/Main -D x.y=a=b -Dmapred.reduce.tasks=2 -conf site.xml /in -D late=1": `main = "a.Main"; args = ["/in", "-D", "late=1"]
			conf = {"x.y" = "a=b", "x.z" = "file", "mapreduce.job.reduces" = "2"}`,
		"app.jar a.Main -libjars a/u.jar,b/*,hdfs:///l.jar --files=map.py#m -archives a/u.jar /in": `main = "a.Main"; args = ["/in"]
			tmpjars = ["shipped/1/u.jar", "shipped/2/u.jar", "hdfs:///l.jar"]; tmpfiles = ["shipped/3/map.py#m"]; tmparchives = ["shipped/4/u.jar"]`,
		"app.jar a.Main -D allow_empty_input=x":           `main = "a.Main"; args = []; conf = {allow_empty_input = "x"}`,
		"app.jar a.Main -files .netrc":                    `main = "a.Main"; args = []; tmpfiles = ["shipped/1/_.netrc#.netrc"]`,
		"app.jar a.Main -D input=x -v -D k=v":             `main = "a.Main"; args = ["-D", "input=x", "-v", "-D", "k=v"]`,
		"examples.jar wordcount -D k=v /in /out":          `main = "a.Driver"; args = ["wordcount", "/in", "/out"]; conf = {k = "v"}`,
		"streaming.jar -mapper map.py -file map.py -file": `main = "org.apache.hadoop.streaming.HadoopStreaming"; args = ["-mapper", "map.py", "-file"]; tmpfiles = ["shipped/1/map.py"]`,
	} {
		words := strings.Fields(line)
		packedFiles := readPackedFiles(t, require.Value(send.ParseCommandLine(words, ""))(t))
		var actual, expectedValues map[string]any
		require.Value(toml.Decode(packedFiles["job.toml"], &actual))(t)
		require.Value(toml.Decode("jar = '"+words[0]+"'\n"+strings.ReplaceAll(expected, "; ", "\n"), &expectedValues))(t)
		if diff := cmp.Diff(expectedValues, actual); diff != "" || packedFiles[words[0]] == "" {
			t.Errorf("%s:\n%s", line, diff)
		}
		if _, err := bundle.ParseDescriptor("job.toml", []byte(packedFiles["job.toml"])); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for line, expected := range map[string]string{
		"app.jar": "has no Main-Class", "none.jar M": "no such file", "a/u.jar M": "a/u.jar", "app.jar M -D k": "-D k has no value",
		"app.jar M -libjars": "-libjars has no value", "app.jar M -files gone.txt": "gone.txt", "app.jar M -conf map.py": "-conf map.py",
	} {
		if _, err := send.ParseCommandLine(strings.Fields(line), ""); fault.As(err) == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: the error is %v, expected %s", line, err, expected)
		}
	}
	if a, b := require.Value(send.ParseCommandLine([]string{"examples.jar"}, ""))(t), require.Value(send.ParseCommandLine([]string{"examples.jar"}, ""))(t); a.Name == b.Name {
		t.Errorf("two command lines share the name %s", a.Name)
	}
}

func TestReadOwnReceipt(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, files{"wc/job.toml": "main = 'M'", "drop/wc.succeeded": "yesterday's", "cut.job.zip": testfiles.BuildZip(t, files{"job.toml": "x"})[:40]})
	localBundle := require.Value(send.LoadBundle("wc", "", settings.Drop{}))(t)
	writeReceipt := func(d *send.Upload, state bundle.State) {
		receipt := bundle.Receipt{State: state, Archive: &bundle.File{SHA256: d.SHA256}}
		writeFiles(t, files{d.Receipt: string(require.Value(receipt.EncodeJSON())(t))})
	}

	first := writeArchive(t, localBundle, "drop")
	if _, err := require.Value(send.LoadBundle("cut.job.zip", "", settings.Drop{}))(t).WriteArchive(t.Context(), "drop", func(int) {}); fault.As(err) == nil {
		t.Errorf("a truncated archive returned %v", err)
	}
	if entries := require.Value(os.ReadDir("drop"))(t); len(entries) != 2 || !send.HasPendingArchive("drop", "wc") {
		t.Errorf("the drop contains %v", entries)
	}
	writeReceipt(first, bundle.Running)
	if _, err := localBundle.WriteArchive(t.Context(), "drop", func(int) {}); err == nil || !strings.Contains(err.Error(), "still running") {
		t.Errorf("sending over an unfinished run returned %v", err)
	}
	writeReceipt(first, bundle.Succeeded)

	second := writeArchive(t, localBundle, "drop")
	if receipt, err := second.ReadOwnReceipt(); receipt != nil || err != nil {
		t.Errorf("the earlier run's receipt returned %v, %v", receipt, err)
	}
	writeReceipt(second, bundle.Failed)
	if receipt := require.Value(second.ReadOwnReceipt())(t); receipt.State != bundle.Failed {
		t.Errorf("its own receipt returned %v", receipt)
	}
	if _, err := first.ReadOwnReceipt(); !errors.Is(err, send.ErrReplaced) {
		t.Errorf("the replaced upload returned %v", err)
	}

	writeFiles(t, files{second.Receipt: `{"state": "rejected", "times": {"finished": "2027-01-01T00:00:00Z"}}`})
	third := writeArchive(t, localBundle, "drop")
	if receipt := require.Value(third.ReadOwnReceipt())(t); receipt != nil {
		t.Errorf("an earlier refusal returned %v", receipt)
	}
	writeFiles(t, files{third.Receipt: `{"state": "succeeded", "run": 7}`})
	if receipt := require.Value(third.ReadOwnReceipt())(t); receipt != nil {
		t.Errorf("a loose bundle's run returned %v", receipt)
	}
	for _, state := range []bundle.State{bundle.Queued, bundle.Rejected, bundle.Killed, bundle.Unknown} {
		writeFiles(t, files{third.Receipt: `{"state": "` + string(state) + `", "times": {"finished": "2027-01-02T00:00:00Z"}}`})
		if receipt := require.Value(third.ReadOwnReceipt())(t); receipt == nil || receipt.State != state {
			t.Errorf("%s with no digest returned %v", state, receipt)
		}
	}
}
