package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// getJavaFlags returns flags that favour startup time over peak speed, because most of these JVMs are short-lived.
func (d *distribution) getJavaFlags() []string {
	return append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}, d.cdsFlags...)
}

// enableClassDataSharing makes every JVM map Hadoop's parsed and verified classes from a CDS archive, because
// class loading dominates a small job. A JVM uses the archive only if its classpath starts with d.getClasspath().
func (d *distribution) enableClassDataSharing(ctx context.Context, kind Kind) error {
	if d.java.version < 17 {
		return nil
	}
	list := filepath.Join(d.home, "classes-"+computeFingerprint(d.java)+".list")
	err := buildOnce(ctx, list, func(tempDir, result string) error { return d.recordClasses(ctx, kind, tempDir, result) })
	if err != nil {
		return err
	}
	archive := filepath.Join(d.home, "classes-"+computeFingerprint(d.java, d.getClasspath())+".jsa")
	err = buildOnce(ctx, archive, func(_, result string) error {
		_, err := RunCommand(exec.CommandContext(ctx, d.java.getToolPath("java"),
			"-Xshare:dump", "-XX:SharedClassListFile="+list, "-XX:SharedArchiveFile="+result, "-cp", d.getClasspath()))
		return err
	})
	// The JVM would write its own warnings to standard output.
	d.cdsFlags = []string{"-XX:SharedArchiveFile=" + archive, "-Xlog:disable"}
	return err
}

// recordClasses runs a job on a temporary cluster, and writes the classes that any of its JVMs loaded to list.
func (d *distribution) recordClasses(ctx context.Context, kind Kind, tempDir, list string) error {
	slog.Info("running one job to record the class data archive", "version", d.version)
	recording := *d
	recording.cdsFlags = []string{"-XX:DumpLoadedClassList=" + filepath.Join(tempDir, "%p.part")}
	c, err := startCluster(ctx, kind, filepath.Join(tempDir, "cluster"), Options{}, &recording)
	if err != nil {
		return err
	}
	if _, err = c.RunHadoop(ctx, "fs", "-put", c.joinPath("hadoop"), "/in"); err == nil {
		_, err = c.RunHadoop(ctx, "jar", c.ExamplesJar, "wordcount", "/in", "/out")
	}
	if err := errors.Join(err, c.Close()); err != nil {
		return err
	}
	parts, err := filepath.Glob(filepath.Join(tempDir, "*.part"))
	if err != nil {
		return err
	}
	var merged strings.Builder
	seen := map[string]bool{}
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			// A killed JVM may leave its last line truncated. Ids are valid only within one list.
			line, isComplete := strings.CutSuffix(line, "\n")
			line, _, _ = strings.Cut(line, " id: ")
			if isComplete && !seen[line] {
				seen[line] = true
				merged.WriteString(line + "\n")
			}
		}
	}
	return writeFile(list, merged.String(), 0o644)
}
