package classfile

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/sandbox"
	"github.com/jobdrop/jobdrop/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// readClasses returns a jar's class files, by class name.
func readClasses(t testing.TB, content []byte) map[string][]byte {
	jar, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	classes := map[string][]byte{}
	for _, file := range jar.File {
		if name, ok := strings.CutSuffix(file.Name, ".class"); ok {
			if classes[strings.ReplaceAll(name, "/", ".")], err = fs.ReadFile(jar, file.Name); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(classes) == 0 {
		t.Fatal("the jar has no classes")
	}
	return classes
}

// The launcher jar is the only javac output that is available without a JDK.
func TestParseLauncher(t *testing.T) { checkClasses(t, launcher.Jar) }

func TestParseHadoop(t *testing.T) {
	classpath := sandboxtest.GetSharedCluster(t, sandbox.JobTracker).Classpath
	var jars []string
	for _, entry := range filepath.SplitList(classpath) {
		found, _ := filepath.Glob(filepath.Join(filepath.Dir(entry), "hadoop-core*.jar"))
		jars = append(jars, found...)
	}
	if len(jars) != 1 {
		t.Fatalf("expected one hadoop-core in %s, actual %q", classpath, jars)
	}
	content := require.Value(os.ReadFile(jars[0]))(t)
	checkClasses(t, content)
}

func checkClasses(t *testing.T, jar []byte) {
	for name, data := range readClasses(t, jar) {
		class, err := Parse(data)
		if err != nil || class.Name != name || class.Super == "" || class.JavaVersion < 1 {
			t.Fatalf("%s: %+v, %v", name, class, err)
		}
		for _, m := range class.Methods {
			code := newControlFlowGraph(m).code
			decoded := 0
			for _, i := range code {
				decoded += i.nextOffset - i.offset
				for _, target := range i.targets {
					if _, ok := code[target]; !ok {
						t.Errorf("%s.%s: the jump at %d targets the middle of an instruction", name, m.Name, i.offset)
					}
				}
			}
			if decoded != len(m.code) {
				t.Errorf("%s.%s: decoded %d of %d bytes", name, m.Name, decoded, len(m.code))
			}
			if m.Name == "<init>" && !m.AlwaysCalls(func(c Call) bool { return c.Name == "<init>" && !c.Virtual }) {
				t.Errorf("%s: a constructor calls no other constructor", name)
			}
		}
		for size := 0; size < len(data); size += len(data)/7 + 1 {
			if _, err := Parse(data[:size]); !errors.Is(err, ErrMalformed) {
				t.Fatalf("%s truncated to %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestParseGenerics(t *testing.T) {
	class := &Class{
		Super: "a.Outer$Inner", Interfaces: []string{"a.Face"},
		Signature: "<K::La/Key<*>;:La/Other;T:Ljava/lang/Object;>La/Outer<TT;>.Inner<TK;La/List<+TT;>;[I>;La/Face;",
	}
	parameters, supertypes := class.ParseGenerics()
	expected := []Type{{Class: "a.Outer$Inner", Arguments: []Type{{Variable: "K"}, {Class: "a.List", Arguments: []Type{{}}}, {}}}, {Class: "a.Face"}}
	if diff := cmp.Diff(expected, supertypes); diff != "" || !slices.Equal(parameters, []string{"K", "T"}) {
		t.Errorf("parameters %q, supertypes:\n%s", parameters, diff)
	}
	for _, signature := range []string{"", "La/Stale<TK;>;La/Face;", "<K:", "La/Outer$Inner<" + strings.Repeat("[", 1000)} {
		class.Signature = signature
		if _, supertypes := class.ParseGenerics(); !cmp.Equal(supertypes, []Type{{Class: "a.Outer$Inner"}, {Class: "a.Face"}}) {
			t.Errorf("%.30q: actual %v, expected the raw supertypes", signature, supertypes)
		}
	}
}

func TestParseParameterTypes(t *testing.T) {
	if actual := ParseParameterTypes("(I[[La/B;La/C$D;J)La/E;"); !slices.Equal(actual, []string{"", "", "a.C$D", ""}) {
		t.Errorf("actual %q", actual)
	}
}

func TestAlwaysCalls(t *testing.T) {
	const call, ifZero, jump, done = "\xb8\x00\x00", "\x99", "\xa7", "\xb1"
	for name, test := range map[string]struct {
		code     string
		expected bool
	}{
		"straight":       {call + done, true},
		"no call":        {done, false},
		"infinite loop":  {jump + "\x00\x00", false},
		"one branch":     {ifZero + "\x00\x06" + call + done, false},
		"both branches":  {ifZero + "\x00\x07" + call + done + call + done, true},
		"in a loop":      {ifZero + "\x00\x09" + call + jump + "\xff\xfa" + done, true},
		"after a loop":   {ifZero + "\x00\x06" + jump + "\xff\xfd" + call + done, true},
		"after continue": {ifZero + "\x00\x0f" + ifZero + "\x00\x06" + jump + "\xff\xfa" + call + jump + "\xff\xf4" + done, false},
		"after wide":     {"\xc4\x84\x01\x00\xb1\xb1" + call + done, true},
		"invalid target": {ifZero + "\x7f\x00" + call + done, false},
		"one case":       {"\xab\x00\x00\x00" + "\x00\x00\x00\x14\x00\x00\x00\x01" + "\x00\x00\x00\x07\x00\x00\x00\x17" + call + done, false},
		"every case":     {"\xaa\x00\x00\x00" + "\x00\x00\x00\x14\x00\x00\x00\x07\x00\x00\x00\x07" + "\x00\x00\x00\x14" + call + done, true},
	} {
		if actual := (&Method{code: []byte(test.code)}).AlwaysCalls(func(Call) bool { return true }); actual != test.expected {
			t.Errorf("%s: actual %v", name, actual)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, data := range readClasses(f, launcher.Jar) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		class, err := Parse(data)
		if err != nil {
			return
		}
		if _, supertypes := class.ParseGenerics(); len(supertypes) != 1+len(class.Interfaces) {
			t.Errorf("%d supertypes for %d interfaces", len(supertypes), len(class.Interfaces))
		}
		for _, m := range class.Methods {
			ParseParameterTypes(m.Descriptor)
			if m.AlwaysCalls(func(Call) bool { return true }) && len(slices.Collect(m.ListCalls())) == 0 {
				t.Error("AlwaysCalls is true for a method with no calls")
			}
		}
	})
}
