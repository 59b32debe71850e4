package bundle_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

var descriptorBySyntax = map[string]string{
	"job.toml": `# a comment
mapper = "org.example.WordCount$Map"
name = "词频 ${jobdrop.date}"
input = ["/logs/2027-{01,02}-*", "./extra.txt"]
output = "/reports/${user.name}/${jobdrop.date}"
reducers = 3
tmpjars = ["lib/a.jar", "lib/tools.jar", "lib/util.jar"]
timeout = "90m"
fetch_output = true

[conf]
"mapred.max.split.size" = 67108864
mapred.output.compress = true
"my.word" = "x"
`,
	"job.properties": `# a comment
mapper=org.example.WordCount$Map
mapred.job.name = 词频 ${jobdrop.date}
input: /logs/2027-{01,02}-*,\
  ./extra.txt
mapred.output.dir=hdfs\://nn\:8020/reports/${user.name}/${jobdrop.date}
reducers 3
tmpjars=lib\a.jar;lib\tools.jar;lib\util.jar
timeout=5400
fetch_output=TRUE
mapreduce.input.fileinputformat.split.maxsize=67108864
mapred.output.compress=True
my.word=x
`,
	"job.xml": buildXML("Mapper=org.example.WordCount$Map", "name=词频 ${jobdrop.date}", `mapred.input.dir=/logs/2027-{01\,02}-*,./extra.txt`,
		"OUTPUT=\n  /reports/${user.name}/${jobdrop.date}/\n", "mapreduce.job.reduces=3", "mapred.reduce.tasks=3",
		"tmpjars=lib/a.jar,\n .\\lib\\tools.jar ;lib//util.jar,", "timeout=1h 30m", "fetch_output=yes",
		"mapred.max.split.size=67108864", "mapred.output.compress=true ", "my.word=\n x\n"),
}

func buildExpectedJob() *bundle.Job {
	return &bundle.Job{
		Conf: buildConf("fs.defaultFS=hdfs://nn:8020", "mapred.job.tracker=jt.example.org:8021", "hadoop.tmp.dir=/tmp/hadoop-${user.name}",
			"site.url=db://${fs.s3a.secret.key}", "site.base=/data", "io.sort.mb=50", "user.name=etl", "mapred.job.queue.name=nightly",
			"jobdrop.name=words", "jobdrop.date=2027-01-02", "jobdrop.year=2027", "jobdrop.month=01", "jobdrop.day=02", "jobdrop.time=130500",
			"mapred.job.name=词频 2027-01-02", "mapred.reduce.tasks=3", "mapred.max.split.size=67108864", "mapred.output.compress=true", "my.word=x"),
		Mapper:  "org.example.WordCount$Map",
		Inputs:  []bundle.Ref{{Location: bundle.OnCluster, Path: "/logs/2027-{01,02}-*", Pattern: true}, {Path: "extra.txt"}},
		Output:  "/reports/etl/2027-01-02",
		Tmpjars: []bundle.Ref{{Path: "lib/a.jar"}, {Path: "lib/tools.jar"}, {Path: "lib/util.jar"}},
		Timeout: 90 * time.Minute, Fetch: bundle.FetchDirectory,
	}
}

func TestEverySyntaxAndEncoding(t *testing.T) {
	in := func(e encoding.Encoding) func(string) string {
		return func(text string) string {
			encoded, _ := e.NewEncoder().String(text)
			return encoded
		}
	}
	encoders := map[string]func(string) string{
		"clean":           func(s string) string { return s },
		"BOM":             in(unicode.UTF8BOM),
		"UTF-16LE":        in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":        in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"trailing spaces": strings.NewReplacer("\n", " \t\n").Replace,
		"no last newline": strings.TrimSpace,
	}
	for file, text := range descriptorBySyntax {
		for encoderName, encode := range encoders {
			t.Run(file+"/"+encoderName, func(t *testing.T) {
				if diff := diffJobs(buildExpectedJob(), resolveValidJob(t, newOptions(), strings.ToUpper(file), encode(text))); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
	for label, encode := range map[string]func(string) string{"GBK": in(simplifiedchinese.GBK), "UTF-16": encoders["UTF-16LE"], "utf-16": encoders["clean"]} {
		text := encode(`<?xml version="1.0" encoding="` + label + `"?>` + descriptorBySyntax["job.xml"])
		if diff := diffJobs(buildExpectedJob(), resolveValidJob(t, newOptions(), "job.xml", text)); diff != "" {
			t.Errorf("declared %s: %s", label, diff)
		}
	}
}

func TestInvalidDescriptorsAreRejected(t *testing.T) {
	const bad, forbidden, unknown, limit = fault.BadDescriptor, fault.Forbidden, fault.UnknownKey, fault.LimitExceeded
	for _, test := range []struct {
		syntax, text string
		code         fault.Code
		expectedText string
	}{
		{"yaml", "a: b", bad, ".properties"},
		{"toml", "# nothing", bad, "sets nothing"},
		{"toml", "a = 1\noutput = /x", bad, "line 2"},
		{"toml", "a = 1\n" + `jar = "lib\x.jar"`, bad, "backslash"},
		{"toml", `jar = "lib\b.jar"`, bad, "line 1: jar holds the character U+0008"},
		{"toml", `tmpjars = "lib\tools.jar"`, bad, "backslash"},
		{"toml", "a = 1\nname = \"\xb4\xca\"", bad, "line 2: the text is not UTF-8"},
		{"toml", "a\x00=\x001\x00", bad, "line 1: the text is not UTF-8"},
		{"toml", "a = 1\n[[job]]\nb = 1", bad, "line 2: job holds a table"},
		{"toml", `output = ["/a", "/b"]`, bad, "is a list"},
		{"toml", "a = 1\n\n[conf]\nmapred.reduce.tasks = 'x'", bad, `line 4: mapred.reduce.tasks is "x"`},
		{"toml", "reducers = 2\n[conf]\n'mapred.reduce.tasks' = 3", bad, "sets the same thing as"},
		{"toml", "a = " + strings.Repeat("[", 1<<20), limit, "line 1"},
		{"toml", strings.Repeat(`"a".`, 1<<18) + "a = 1", limit, "line 1"},
		{"toml", "[" + strings.Repeat("a", 1<<10) + "]\nb = 1", limit, "line 1"},
		{"toml", strings.Repeat("[[t]]\n", 1<<15), limit, "tables"},
		{"toml", strings.Repeat(" ", bundle.MaxDescriptorBytes+1), limit, "4 MiB"},
		{"properties", strings.Repeat("a=1\n", bundle.MaxProperties+1), limit, "properties"},
		{"properties", "input=" + strings.Repeat("a,", bundle.MaxListItems+1), limit, "items"},
		{"properties", "a=1\nname=caf\xe9", bad, "line 2: the text is not UTF-8"},
		{"properties", "a\x00=\x001\x00", bad, "not UTF-8"},
		{"properties", "input=/a,\n/b", bad, "line 2"},
		{"properties", `output="/x"`, bad, "quotes"},
		{"properties", `output=“/x”`, bad, "quotes"},
		{"properties", `output=/x # mine`, bad, "comment"},
		{"properties", "io.sort.factor=1\nmapreduce.task.io.sort.factor=2", bad, "line 2: mapreduce.task.io.sort.factor sets the same thing as io.sort.factor on line 1"},
		{"properties", "mapper=A\nmain=B", bad, "mapper does not go with main"},
		{"properties", "map_command=cat\nargs=x", bad, "does not go with args"},
		{"properties", "mapper=A\nmap_command=cat", bad, "does not go with"},
		{"properties", "mapper=A\nmapred.mapper.class=B", bad, "same thing"},
		{"properties", "reducers=-1", bad, "whole number"},
		{"properties", "priority=urgent", bad, "VERY_HIGH"},
		{"properties", "timeout=soon", bad, "90m"},
		{"properties", "timeout=-5m", bad, "90m"},
		{"properties", "fetch_output=maybe", bad, "text"},
		{"properties", "args=a 'b", bad, "quote"},
		{"properties", "args=/in/${jobdrop.dat}", bad, "${jobdrop.dat}"},
		{"properties", "id=" + strings.Repeat("x", bundle.MaxIDBytes+1), limit, "id"},
		{"properties", "a.b=${c.d}\nc.d=${a.b}", bad, "loop"},
		{"properties", "output=/x/${env.HOME}", bad, "${env.HOME}"},
		{"properties", "output=/", bad, "output"},
		{"properties", "output=./out", bad, "fetch_output"},
		{"properties", "input=./", bad, "whole bundle"},
		{"properties", "tmpfiles=a#../b", bad, "link"},
		{"properties", "maper=A", unknown, "line 1: maper is not a key; did you mean mapper?"},
		{"properties", "jar=lib/../../a.jar", forbidden, "outside the bundle"},
		{"properties", `tmpjars=..\a.jar`, forbidden, "outside the bundle"},
		{"properties", "tmpjars={lib,..}/a.jar", forbidden, "outside the bundle"},
		{"properties", "up=..\ninput=./${up}/x", forbidden, "outside the bundle"},
		{"properties", "user.name=root", forbidden, "run as etl"},
		{"properties", "User=root", forbidden, "run as etl"},
		{"properties", "hadoop.job.ugi=root,wheel", forbidden, "run as etl"},
		{"properties", "fs.default.name=other:8020", forbidden, "other:8020"},
		{"properties", "mapred.job.tracker=jt.example.org:9", forbidden, "not this drop's cluster"},
		{"properties", "yarn.resourcemanager.hostname=rm", forbidden, "not this drop's cluster"},
		{"properties", "input=hdfs://other:8020/x", forbidden, "other:8020"},
		{"properties", "input=//other/x", forbidden, "other"},
		{"properties", "output=s3a://bucket/x", forbidden, "s3a:"},
		{"properties", "output=file:/x", forbidden, "not on the cluster"},
		{"properties", "jar=http://other/a.jar", forbidden, "http:"},
		{"properties", "mapred.cache.files=hdfs://other/x#y", forbidden, "other"},
		{"properties", "mapred.input.dir.formats=/a;F,hdfs://other/x;F", forbidden, "other"},
		{"properties", "name=${fs.s3a.secret.key}", forbidden, "secret"},
		{"properties", "my.x=${java.version}${site.url}", forbidden, "secret"},
		{"properties", "my.a=${fs.s3a.sec\nmy.b=ret.key}\nargs=${my.a}${my.b}", forbidden, "secret"},
		{"properties", "output=/${${env.X:-fs}.s3a.secret.key}", forbidden, "secret"},
		{"xml", "<configuration>\n<property>\n</configuration>", bad, "line 3"},
		{"xml", "<project/>", bad, "<project>"},
		{"xml", "<configuration>\n<property><name>a</name><vaule>b</vaule></property></configuration>", bad, "line 2: a has no <value>"},
		{"xml", "<configuration><property><value>b</value></property></configuration>", bad, "has no name"},
		{"xml", `<!DOCTYPE c [<!ENTITY e SYSTEM "x">]>` + buildXML("a=&e;"), bad, "DOCTYPE"},
		{"xml", `<configuration><xi:include href="x"/></configuration>`, bad, "include"},
	} {
		t.Run(fmt.Sprintf("%s/%.40s", test.syntax, test.text), func(t *testing.T) {
			_, err := resolveText(newOptions(), "job."+test.syntax, test.text)
			assertFault(t, err, test.code, "job."+test.syntax, test.expectedText)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v shows the secret", err)
			}
		})
	}
}

func TestTimeouts(t *testing.T) {
	for written, expected := range map[string]time.Duration{"0": 0, "1.5": 1500 * time.Millisecond, "90M": 90 * time.Minute, "1d 12h": 36 * time.Hour} {
		if actual := resolveValidJob(t, newOptions(), "job.properties", "timeout="+written).Timeout; actual != expected {
			t.Errorf("%s gives %v, expected %v", written, actual, expected)
		}
	}
}

func TestMisspeltKeys(t *testing.T) {
	for typed, intendedKey := range map[string]string{
		"inputs": "input", "outpt": "output", "Reducres": "reducers", "partioner": "partitioner", "jars": "jar", "arg": "args", "mian": "main",
		"fetchOutput": "fetch_output", "input-format": "input_format", "tmp_jars": "tmpjars", "libjars": "tmpjars", "main_class": "main", "queu": "queue",
	} {
		_, err := resolveText(newOptions(), "job.properties", typed+"=x")
		assertFault(t, err, fault.UnknownKey, "did you mean "+intendedKey+"?")
	}
	for _, own := range []string{"k", "min", "max", "mail", "uid", "var", "threshold", "pattern", "partitions", "input2", "mapping", "my.maper"} {
		if actual := resolveValidJob(t, newOptions(), "job.properties", own+"=x").Conf.Get(own); actual != "x" {
			t.Errorf("%s = %q", own, actual)
		}
	}
	if job := resolveValidJob(t, newOptions(), "job.toml", "[conf]\ninputs = 'x'\nmapper = 'M'"); job.Conf.Get("inputs") != "x" || job.Mapper != "M" {
		t.Errorf("under [conf]: %+v", job)
	}
}

func TestValuesKeepTheirText(t *testing.T) {
	for _, test := range []struct{ syntax, text, name, expected string }{
		{"properties", "mapred.textoutputformat.separator=, ", "mapred.textoutputformat.separator", ", "},
		{"properties", "my.x=TRUE", "my.x", "TRUE"},
		{"properties", "mapred.job.name=TRUE", "mapred.job.name", "TRUE"},
		{"properties", `my.x=a\ `, "my.x", "a "},
		{"properties", `my.x=\u8bcd\ud83d\ude00\t\\`, "my.x", "词😀\t\\"},
		{"properties", "# caf\xe9\nmy.x=1", "my.x", "1"},
		{"xml", buildXML("mapred.textoutputformat.separator=\t"), "mapred.textoutputformat.separator", "\t"},
		{"xml", buildXML("my.x= a<!-- c --><![CDATA[<&]]> "), "my.x", " a<& "},
		{"toml", `my.x = " a "`, "my.x", " a "},
		{"toml", `my.x = [1, 0.5, true, 2027-01-02, "a"]`, "my.x", "1,0.5,true,2027-01-02,a"},
		{"toml", "my.x = '''[[[[[[[''''\nb = \"\\\"{{{{{{{\" # [[[[[[[", "my.x", "[[[[[[['"},
	} {
		if actual, _ := resolveValidJob(t, newOptions(), "job."+test.syntax, test.text).Conf.GetRaw(test.name); actual != test.expected {
			t.Errorf("%q gives %q, expected %q", test.text, actual, test.expected)
		}
	}
}

func fuzzSyntax(f *testing.F, file string) {
	f.Add(descriptorBySyntax[file])
	f.Fuzz(func(t *testing.T, text string) {
		job, err := resolveText(newOptions(), file, text)
		if err != nil {
			if fault.As(err) == nil || !strings.Contains(err.Error(), file) {
				t.Fatalf("%#v is not a fault that names the file", err)
			}
			return
		}
		refs := slices.Concat(job.Inputs, job.Tmpjars, job.Tmpfiles, job.Tmparchives)
		if job.Jar != nil {
			refs = append(refs, *job.Jar)
		}
		for _, ref := range refs {
			if ref.Location != bundle.OnCluster && !fs.ValidPath(ref.Path) || ref.Location == bundle.ByBaseName && strings.Contains(ref.Path, "/") {
				t.Errorf("%+v leaves the bundle", ref)
			}
		}
		if job.Conf.Get("user.name") != "etl" || job.Conf.Get("fs.defaultFS") != "hdfs://nn:8020" || job.Conf.Get("io.sort.mb") != "50" {
			t.Error("the user, the file system or a final value has changed")
		}
	})
}

func FuzzTOML(f *testing.F)       { fuzzSyntax(f, "job.toml") }
func FuzzProperties(f *testing.F) { fuzzSyntax(f, "job.properties") }
func FuzzXML(f *testing.F)        { fuzzSyntax(f, "job.xml") }
