package launcher

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestLauncherAndClientSettingsAreSeparate(t *testing.T) {
	user := conf.New()
	for _, name := range []string{"mapred.output.dir", "mapred.mapper.class", "job.end.notification.url", "mapred.job.queue.name", "tmpjars", hadoop.TokenKey} {
		user.Set(name, "own")
	}
	job := require.Value(NewDriverJob(user, DriverSpec{Generation: hadoop.Hadoop1, Token: "parent", Main: "Main"}))(t)
	client := require.Value(conf.ParseXML(job.Files["jobdrop-site.xml"]))(t)
	for name, expected := range map[string][2]string{
		"mapred.output.dir":        {"", "own"},
		"mapred.mapper.class":      {"", "own"},
		"job.end.notification.url": {"", "own"},
		"mapred.job.queue.name":    {"own", "own"},
		"mapred.map.max.attempts":  {"1", ""},
		"mapred.reduce.tasks":      {"0", ""},
		hadoop.ParentKey:           {"", "parent"},
	} {
		if actual := [2]string{job.Conf.Get(name), client.Get(name)}; actual != expected {
			t.Errorf("%s of launcher and client is %q, expected %q", name, actual, expected)
		}
	}
	if client.Has(hadoop.TokenKey) || client.Has("tmpjars") || user.Has(hadoop.ParentKey) {
		t.Error("bookkeeping has leaked")
	}
	if _, err := NewDriverJob(user, DriverSpec{Main: "Main", Args: []string{"a\x00b"}}); fault.As(err) == nil {
		t.Errorf("an argument with a NUL gives %v", err)
	}
}

// workDir is a work directory in memory.
type workDir struct {
	hadoop.FileSystem
	files map[string]string
}

func (w workDir) Open(_ context.Context, name string) (io.ReadCloser, error) {
	content, ok := w.files[path.Base(name)]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(strings.NewReader(content)), nil
}

func TestReadDriverResult(t *testing.T) {
	for content, expected := range map[string]DriverResult{
		"":               {},
		"running\nsofar": {Output: "sofar"},
		"0\n\x80done":    {Exited: true, Output: "\uFFFDdone"},
		"143\n":          {Exited: true, ExitCode: 143},
	} {
		actual := require.Value(ReadDriverResult(t.Context(), workDir{files: map[string]string{"result": content}}, "/work"))(t)
		if actual != expected || (actual.GetError() == nil) != (expected.Exited && expected.ExitCode == 0) {
			t.Errorf("%q: actual %+v and %v, expected %+v", content, actual, actual.GetError(), expected)
		}
	}
}

func TestMalformedResultIsAnError(t *testing.T) {
	for _, content := range []string{"0", "zero\n", "\n", "\x00\x00", "99999999999999999999\n"} {
		if actual, err := ReadDriverResult(t.Context(), workDir{files: map[string]string{"result": content}}, "/work"); err == nil || actual.Exited {
			t.Errorf("%q: actual %+v and %v, expected an error", content, actual, err)
		}
	}
}

const exceptionPrefix = "INFO starting\nException in thread \"main\" "

func TestDriverFaultHasCauseAndHint(t *testing.T) {
	for _, c := range []struct{ output, cause, hint string }{
		{"Usage: wordcount <in> <out>\n", "Usage: wordcount <in> <out>", ""},
		{exceptionPrefix + "java.lang.RuntimeException: x\n\tat A.b(A.java:1)\nCaused by: java.io.FileNotFoundException: /etc/app.conf (No such file or directory)\n\tat A.c",
			"java.io.FileNotFoundException: /etc/app.conf (No such file or directory)", "tmpfiles"},
		{exceptionPrefix + "java.io.FileNotFoundException: File does not exist: /in", "File does not exist: /in", ""},
		{exceptionPrefix + "org.ietf.jgss.GSSException: No valid credentials provided", "No valid credentials provided", "other services"},
		{exceptionPrefix + "java.lang.NoClassDefFoundError: org/postgresql/Driver", "org/postgresql/Driver", "tmpjars"},
		{exceptionPrefix + "java.lang.OutOfMemoryError: Java heap space", "Java heap space", memoryKey},
	} {
		actual := DriverResult{Exited: true, ExitCode: 1, Output: c.output}.GetError()
		if actual.Code != fault.DriverFailed || !strings.HasSuffix(actual.Message, c.cause) || !strings.Contains(actual.Hint, c.hint) || c.hint == "" && actual.Hint != "" {
			t.Errorf("actual %+v, expected %q and a hint about %q", *actual, c.cause, c.hint)
		}
	}
}

func TestSplitterFailureIsAFault(t *testing.T) {
	if _, err := ReadSplitterResult(t.Context(), workDir{}, "/work"); !errors.Is(err, errNoResult) {
		t.Errorf("an empty work directory gives %v", err)
	}
	for _, c := range []struct {
		files    map[string]string
		expected fault.Code
	}{
		{map[string]string{"result": "1\n" + exceptionPrefix + "Caused by: java.io.IOException: Input path does not exist: /in"}, fault.InputNotFound},
		{map[string]string{"result": "0\n"}, fault.SplitsFailed},
		{map[string]string{"result": "0\n", "splits": "2\x00key"}, fault.SplitsFailed},
		{map[string]string{"result": "0\n", "splits": strings.Repeat("x", MaxChangeBytes+1)}, fault.LimitExceeded},
		{map[string]string{"result": "1\n" + exceptionPrefix + "org.apache.hadoop.mapred.InvalidInputException: /in"}, fault.InputNotFound},
		{map[string]string{"result": "1\n" + exceptionPrefix + "org.apache.hadoop.mapred.FileAlreadyExistsException: /out"}, fault.OutputExists},
	} {
		if _, err := ReadSplitterResult(t.Context(), workDir{files: c.files}, "/work"); fault.As(err) == nil || fault.As(err).Code != c.expected {
			t.Errorf("actual %v, expected %s", err, c.expected)
		}
	}
}
