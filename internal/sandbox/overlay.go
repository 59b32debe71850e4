package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// addClass compiles templates/name and adds the result to the classpath before Hadoop's jars.
func (d *distribution) addClass(ctx context.Context, name string) error {
	return d.addOverlay(ctx, name, func(source, jar string) error {
		classes := filepath.Join(filepath.Dir(source), "classes")
		if err := os.Mkdir(classes, 0o755); err != nil {
			return err
		}
		if _, err := RunCommand(exec.CommandContext(ctx, d.java.getToolPath("javac"), "-proc:none", "-cp", d.getBaseClasspath(), "-d", classes, source)); err != nil {
			return err
		}
		_, err := RunCommand(exec.CommandContext(ctx, d.java.getToolPath("jar"), "cf", jar, "-C", classes, "."))
		return err
	})
}

// rewriteClasses adds copies of classes, transformed by rule of RewriteClasses.java, to the classpath before Hadoop's jars.
func (d *distribution) rewriteClasses(ctx context.Context, rule string, classes ...string) error {
	return d.addOverlay(ctx, "RewriteClasses.java", func(source, jar string) error {
		// Not d.java, which may predate java.lang.classfile.
		java, err := findJDK(ctx, os.Getenv("JAVA_HOME"))
		if err != nil {
			return err
		}
		_, err = RunCommand(exec.CommandContext(ctx, java.getToolPath("java"), append([]string{"-cp", d.getBaseClasspath(), source, jar, rule}, classes...)...))
		return err
	})
}

// addOverlay adds a cached overlay jar, which build creates from templates/name. Each source documents why it is needed.
func (d *distribution) addOverlay(ctx context.Context, name string, build func(source, jar string) error) error {
	text, err := templateFiles.ReadFile("templates/" + name)
	if err != nil {
		return err
	}
	overlay := filepath.Join(d.home, "overlay-"+computeFingerprint(text, d.java)+".jar")
	d.overlays = append(d.overlays, overlay)
	return buildOnce(ctx, overlay, func(tempDir, result string) error {
		source := filepath.Join(tempDir, name)
		if err := os.WriteFile(source, text, 0o644); err != nil {
			return err
		}
		return build(source, result)
	})
}
