package collect

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
)

// maxScriptBytes is the size above which a file is not read into memory to be normalized.
const maxScriptBytes = 4 << 20

// CollectScripts adds the files that a job's commands name: each of required, and each of optional that exists. For a
// directory or an archive it also adds every other file that is not yet selected, except jars.
func (c *Collector) CollectScripts(ctx context.Context, required, optional []string) error {
	isLinked, isUsed := map[string]bool{}, map[*file]bool{}
	for _, item := range slices.Concat(c.tmpfiles, c.tmparchives) {
		name := item.hdfsPath
		if item.file != nil {
			name, isUsed[item.file] = item.name, true
		}
		isLinked[cmp.Or(item.link, path.Base(name))] = true
	}
	for _, f := range slices.Concat(c.inputFiles, c.listClasspath()) {
		isUsed[f] = true
	}

	// A script's link name has the letter case that the command uses.
	links := map[string]string{}
	var refs []bundle.Ref
	for _, script := range slices.Concat(required, optional) {
		refs = append(refs, bundle.Ref{Key: "a command", Path: script})
	}
	for index, found := range c.bundleFiles.findRefs(refs) {
		script := refs[index].Path
		topName, _, _ := strings.Cut(script, "/")
		if isLinked[topName] {
			continue
		}
		if found.err != nil {
			return found.err
		}
		if len(found.files) > 0 {
			uploaded, _, _ := strings.Cut(found.roots[0], "/")
			links[uploaded] = topName
		} else if index < len(required) {
			return fault.New(fault.MissingFile, "%s: a command runs %s, which is not in the bundle", c.job.File, script).
				WithHint("upload it, or give its absolute path if the cluster's nodes have it")
		}
	}

	filesByDirectory := map[string]fileList{}
	var order []string
	for _, f := range c.bundleFiles {
		topName, _, nested := strings.Cut(f.name, "/")
		link, named := links[topName]
		if !named && (isUsed[f] || IsJar(f.name) || isLinked[topName] || c.listSiblings != nil) {
			continue
		}
		c.unverifiedFiles = append(c.unverifiedFiles, f)
		if !nested {
			c.tmpfiles = append(c.tmpfiles, selection{file: f, link: link})
		} else if filesByDirectory[topName] = append(filesByDirectory[topName], f); len(filesByDirectory[topName]) == 1 {
			order = append(order, topName)
		}
	}
	for _, topName := range order {
		c.hasSearched = true
		if err := c.addDirectoryArchive(ctx, topName, links[topName], filesByDirectory[topName]); err != nil {
			return err
		}
	}
	for i, item := range c.tmpfiles {
		if item.file != nil {
			normalized, err := c.normalizeScript(ctx, item.file)
			if err != nil {
				return err
			}
			c.tmpfiles[i].file = normalized
		}
	}
	return nil
}

// normalizeScript copies f, and returns a rewritten file instead if rules.NormalizeScript changes its content.
func (c *Collector) normalizeScript(ctx context.Context, f *file) (*file, error) {
	if err := f.copyToStore(ctx, c.copies); err != nil || c.rules.NormalizeScript == nil {
		return f, err
	}
	result := f
	err := c.copies.Read(f.digest, func(content *io.SectionReader) error {
		if content.Size() > maxScriptBytes {
			return nil
		}
		script, err := io.ReadAll(content)
		if normalized, changed := c.rules.NormalizeScript(script); err == nil && changed {
			result = &file{name: f.name}
			result.digest, err = c.copies.Put(ctx, bytes.NewReader(normalized))
		}
		return err
	})
	return result, err
}

// addDirectoryArchive adds a zip of files, which are below root, to tmparchives. Equal files give an equal archive.
func (c *Collector) addDirectoryArchive(ctx context.Context, root, link string, files fileList) error {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(c.writeDirectoryZip(ctx, writer, root, files))
	}()
	digest, err := c.copies.Put(ctx, reader)
	reader.CloseWithError(err)
	<-written
	c.tmparchives = append(c.tmparchives, selection{file: &file{name: root + ".zip", digest: digest}, link: cmp.Or(link, path.Base(root))})
	return err
}

func (c *Collector) writeDirectoryZip(ctx context.Context, out io.Writer, root string, files fileList) error {
	zipWriter := zip.NewWriter(out)
	for _, f := range files {
		f, err := c.normalizeScript(ctx, f)
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: strings.TrimPrefix(f.name, root+"/"), Method: zip.Deflate}
		header.SetMode(0o755)
		entry, err := zipWriter.CreateHeader(header)
		if err != nil {
			return err
		}
		err = c.copies.Read(f.digest, func(content *io.SectionReader) error {
			_, err := io.Copy(entry, content)
			return err
		})
		if err != nil {
			return err
		}
	}
	return zipWriter.Close()
}
