package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// RunHadoop runs Hadoop's own client, as in RunHadoop(ctx, "fs", "-cat", path), and
// returns its standard output.
func (c *Cluster) RunHadoop(ctx context.Context, args ...string) (string, error) {
	return RunCommand(c.NewHadoopCommand(ctx, args...))
}

// NewHadoopCommand returns a command that runs DIR/hadoop with JavaFlags. Run directly, as in the benchmark, the
// script starts a JVM with default flags.
func (c *Cluster) NewHadoopCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.newCommand(ctx, c.joinPath("hadoop"), args...)
	cmd.Env = append(cmd.Env, "HADOOP_CLIENT_OPTS="+strings.Join(c.JavaFlags, " "))
	return cmd
}

// NewJavaCommand returns a command that runs class, which is on classpath or on Hadoop's classpath.
func (c *Cluster) NewJavaCommand(ctx context.Context, classpath, class string, args ...string) *exec.Cmd {
	cmd := c.NewHadoopCommand(ctx, append([]string{class}, args...)...)
	cmd.Env = append(cmd.Env, "HADOOP_CLASSPATH="+classpath)
	return cmd
}

// CompileJava compiles Java source files against the cluster's Hadoop into the directory classes.
func (c *Cluster) CompileJava(ctx context.Context, classes string, sources ...string) error {
	args := []string{
		"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
		"-nowarn", "-proc:none", "-encoding", "UTF-8", "-cp", c.Classpath, "-d", classes,
	}
	_, err := RunCommand(c.newCommand(ctx, jdk{home: c.JavaHome}.getToolPath("javac"), append(args, sources...)...))
	return err
}

// RunCommand runs cmd and returns its standard output. An error includes the tail of both standard output and standard error.
func RunCommand(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", truncateToTail([]byte(cmd.String())), err, truncateToTail(stdout.Bytes()), truncateToTail(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func truncateToTail(text []byte) []byte { return text[max(0, len(text)-6000):] }

// newCommand returns a command that is killed with the cluster, and inherits no HADOOP_* or KRB5* variable.
func (c *Cluster) newCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HADOOP_") || strings.HasPrefix(variable, "KRB5")
	})
	cmd.Env = append(cmd.Env, "JAVA_HOME="+c.JavaHome, "LC_ALL=C.UTF-8")
	if c.owner != nil {
		cmd.Env = append(cmd.Env, c.owner.reaper.marker)
	}
	return cmd
}
