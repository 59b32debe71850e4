package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

type jdk struct {
	home    string
	version int    // the major version, such as 8 or 17
	release string // the output of java -version, which identifies the build
}

var javaVersionLine = regexp.MustCompile(`version "(?:1\.)?(\d+)`)

// findJDK describes the JDK at home or, if home is empty, the one whose javac is on PATH.
func findJDK(ctx context.Context, home string) (jdk, error) {
	if home == "" {
		javac, err := exec.LookPath("javac")
		if err == nil {
			javac, err = filepath.EvalSymlinks(javac)
		}
		if err != nil {
			return jdk{}, fmt.Errorf("install a JDK or set JAVA_HOME: %w", err)
		}
		home = filepath.Dir(filepath.Dir(javac))
	}
	release, err := exec.CommandContext(ctx, jdk{home: home}.getToolPath("java"), "-version").CombinedOutput()
	if err != nil {
		return jdk{}, fmt.Errorf("%s is not a JDK: %w", home, err)
	}
	match := javaVersionLine.FindSubmatch(release)
	if match == nil {
		return jdk{}, fmt.Errorf("java -version in %s printed no version: %s", home, release)
	}
	version, err := strconv.Atoi(string(match[1]))
	return jdk{home: home, version: version, release: string(release)}, err
}

// getModuleFlags returns the --add-opens flags that YARN's web servers need on JDK 9 and later.
func (j jdk) getModuleFlags() []string {
	if j.version < 9 {
		return nil
	}
	return []string{"--add-opens=java.base/java.lang=ALL-UNNAMED"}
}

func (j jdk) getToolPath(name string) string { return filepath.Join(j.home, "bin", name) }
