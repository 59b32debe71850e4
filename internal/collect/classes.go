package collect

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/jar"
)

// collectClasses selects the job jar, and adds the jars that contain the job's classes to tmpjars.
func (c *Collector) collectClasses(ctx context.Context) error {
	jars := c.bundleFiles.filterByName(IsJar)
	verifiers := map[*file]verifier{}
	for _, f := range jars {
		if c.listSiblings == nil && isImpliedLibrary(f.name) || strings.EqualFold(f.name, c.name+".jar") && c.jar == nil {
			verifiers[f] = jar.Verify
		}
	}
	if err := copyAndVerifyAll(ctx, c.copies, verifiers); err != nil {
		return err
	}
	for _, f := range jars {
		if _, isSelected := verifiers[f]; isSelected && !isImpliedLibrary(f.name) {
			c.jar = &selection{file: f}
		} else if isSelected {
			opened, err := c.openJar(ctx, f)
			if err != nil {
				return err
			}
			if c.hasSearched = true; !opened.IsHadoop() {
				c.tmpjars = append(c.tmpjars, selection{file: f})
			}
		}
	}

	ownClasses := c.kind.ListOwnClasses()
	if c.jar == nil {
		if err := c.selectJobJar(ctx, jars, ownClasses); err != nil {
			return err
		}
	}
	for _, class := range slices.Concat(c.job.Classes, ownClasses) {
		found, err := c.addJarForClass(ctx, jars, class)
		switch {
		case err != nil:
			return err
		case found || c.hasRemoteJars():
		case c.jar == nil && len(jars) == 0 && slices.Contains(ownClasses, class):
			return c.newMissingJarError(class)
		// A missing class of ownClasses is left to the class check, which suggests a spelling.
		case slices.Contains(c.job.Classes, class):
			return fault.New(fault.ClassNotFound, "%s: classes names %s, which is in no jar of the bundle or the drop's libraries", c.job.File, class).
				WithHint("correct the name, or upload its jar and send the descriptor again")
		}
	}
	return nil
}

func (c *Collector) newMissingJarError(class string) error {
	return fault.New(fault.MissingFile, "%s: no jar holds %s", c.job.File, class).WithHint("upload %s.jar, or name the jar with the key jar", c.name)
}

func (c *Collector) hasRemoteJars() bool {
	return c.jar != nil && c.jar.file == nil || slices.ContainsFunc(c.tmpjars, func(item selection) bool { return item.file == nil })
}

// listClasspath returns the local jars that are selected so far, in classpath order.
func (c *Collector) listClasspath() fileList {
	var all fileList
	if c.jar != nil && c.jar.file != nil {
		all = append(all, c.jar.file)
	}
	for _, item := range c.tmpjars {
		if item.file != nil {
			all = append(all, item.file)
		}
	}
	return all
}

// selectJobJar selects the jar that contains ownClasses[0], or else applies c.rules.
func (c *Collector) selectJobJar(ctx context.Context, jars fileList, ownClasses []string) error {
	libraries := c.listClasspath()
	others := slices.DeleteFunc(slices.Clone(jars), func(f *file) bool { return slices.Contains(libraries, f) || isImpliedLibrary(f.name) })
	if len(ownClasses) > 0 {
		classJar, err := c.findUniqueJarWithClass(ctx, others, ownClasses[0])
		if err == nil && classJar == nil {
			classJar, err = c.findFirstJarWithClass(ctx, libraries, ownClasses[0])
		}
		if err != nil || classJar != nil {
			c.jar = &selection{file: classJar}
			return err
		}
	}
	switch {
	case len(others) == 1 && c.listSiblings == nil && c.rules.DefaultToOnlyJar:
		c.jar = &selection{file: others[0]}
	case c.rules.RequireJar && len(others) == 0:
		return c.newMissingJarError("the driver")
	case c.rules.RequireJar:
		return fault.New(fault.AmbiguousBundle, "%s: the driver could be in any of %d jars", c.job.File, len(others)).WithHint("set jar or main")
	}
	return nil
}

// addJarForClass reports whether class is on the classpath. If necessary it adds a jar from the bundle, the drop's
// libraries or the sibling jars, in that order.
func (c *Collector) addJarForClass(ctx context.Context, jars fileList, class string) (bool, error) {
	classJar, err := c.findFirstJarWithClass(ctx, c.listClasspath(), class)
	if err != nil || classJar != nil {
		return classJar != nil, err
	}
	searches := []func() (fileList, error){func() (fileList, error) { return jars, nil }, c.listLibraries}
	if c.listSiblings != nil {
		searches = append(searches, func() (fileList, error) { return c.listValidSiblings(ctx) })
	}
	for _, search := range searches {
		files, err := search()
		if err == nil {
			classJar, err = c.findUniqueJarWithClass(ctx, files.filterByName(IsJar), class)
		}
		if err != nil {
			return false, err
		}
		if classJar != nil {
			c.tmpjars = append(c.tmpjars, selection{file: classJar})
			return true, nil
		}
	}
	return false, nil
}

func (c *Collector) findFirstJarWithClass(ctx context.Context, jars fileList, class string) (*file, error) {
	for _, f := range jars {
		opened, err := c.openJar(ctx, f)
		if err != nil || opened.HasClass(class) {
			return f, err
		}
	}
	return nil, nil
}

// findUniqueJarWithClass returns an error if two jars with different content contain class.
func (c *Collector) findUniqueJarWithClass(ctx context.Context, jars fileList, class string) (*file, error) {
	var classJar *file
	for _, f := range jars {
		opened, err := c.openJar(ctx, f)
		if err != nil && f.localPath != "" && fault.As(err) != nil {
			continue // one damaged library must not fail every job
		} else if err != nil {
			return nil, err
		}
		if !opened.HasClass(class) {
			continue
		}
		if err := f.copyToStore(ctx, c.copies); err != nil {
			return nil, err
		}
		if classJar == nil {
			classJar = f
		} else if classJar.digest != f.digest {
			return nil, fault.New(fault.AmbiguousBundle, "%s: both %s and %s hold %s", c.job.File, classJar.name, f.name, class).
				WithHint("name the one to use in jar or tmpjars")
		}
	}
	return classJar, nil
}

// openJar opens a library at its own path, and an uploaded jar only from its verified copy.
func (c *Collector) openJar(ctx context.Context, f *file) (*jar.Jar, error) {
	if opened, ok := c.openJars[f]; ok {
		return opened, nil
	}
	jarPath := f.localPath
	if jarPath == "" {
		if err := f.copyAndVerify(ctx, c.copies, jar.Verify); err != nil {
			return nil, err
		}
		jarPath = c.copies.GetPath(f.digest)
	}
	opened, err := jar.Open(f.name, jarPath)
	if err == nil {
		c.openJars[f] = opened
	}
	return opened, err
}

// isImpliedLibrary reports whether name is a jar in lib/, which a directory or an archive need not list in tmpjars.
func isImpliedLibrary(name string) bool {
	return strings.EqualFold(path.Dir(name), "lib") && IsJar(name)
}
