package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/jobdrop/jobdrop/internal/bundle"
)

// bundleContent holds the name and the files of a bundle.
type bundleContent struct {
	name, descriptor string
	jar              []byte
	libraries        []file
}

// bundleFormat prepares bundle p. The returned function writes it to dropDir and returns the time at which it was complete.
type bundleFormat func(dropDir string, p bundleContent) (send func() time.Time)

func (d *daemon) prepareBundle(format bundleFormat, name string, j job) (send func() time.Time) {
	if j.jar == nil {
		j.jar = d.jar
	}
	return format(d.dropDir, bundleContent{name, j.formatDescriptor(name), j.jar, j.libraries})
}

// listFiles returns the files of p in the directory and archive layout, with prefix before each name.
func (p bundleContent) listFiles(prefix string) []file {
	all := []file{{prefix + "job.jar", p.jar}}
	for _, library := range p.libraries {
		all = append(all, file{prefix + "lib/" + library.name, library.content})
	}
	return append(all, file{prefix + "job.toml", []byte(p.descriptor)})
}

var (
	prepareZip         = newZipFormat(zip.Store) // jars are compressed already
	prepareDeflatedZip = newZipFormat(zip.Deflate)
)

func newZipFormat(method uint16) bundleFormat {
	return func(dropDir string, p bundleContent) func() time.Time {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for _, f := range p.listFiles("") {
			valueOrAbort(valueOrAbort(archive.CreateHeader(&zip.FileHeader{Name: f.name, Method: method})).Write(f.content))
		}
		abortOnError(archive.Close())
		return prepareRename(dropDir, p.name+".job.zip", packed.Bytes())
	}
}

func prepareTarGz(dropDir string, p bundleContent) func() time.Time {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, f := range p.listFiles("") {
		abortOnError(archive.WriteHeader(&tar.Header{Name: f.name, Size: int64(len(f.content)), Mode: 0o644}))
		valueOrAbort(archive.Write(f.content))
	}
	abortOnError(archive.Close())
	abortOnError(compressor.Close())
	return prepareRename(dropDir, p.name+".job.tar.gz", packed.Bytes())
}

// prepareRename writes an archive outside dropDir, so that the daemon cannot process it before send renames it.
func prepareRename(dropDir, name string, content []byte) func() time.Time {
	tempPath := filepath.Join(filepath.Dir(dropDir), name)
	abortOnError(os.WriteFile(tempPath, content, 0o644))
	return func() time.Time {
		completedAt := time.Now()
		abortOnError(os.Rename(tempPath, filepath.Join(dropDir, name)))
		return completedAt
	}
}

// prepareLooseFiles lists each library in tmpjars, because a ready marker does not cover files that a pattern matches.
func prepareLooseFiles(dropDir string, p bundleContent) func() time.Time {
	return newLooseFormat(0)(dropDir, p)
}

// newLooseFormat returns a loose-file format that writes at bytesPerSecond; 0 means unlimited.
func newLooseFormat(bytesPerSecond int) bundleFormat {
	return func(dropDir string, p bundleContent) func() time.Time {
		all := []file{{p.name + ".jar", p.jar}}
		var names []string
		for _, library := range p.libraries {
			all = append(all, file{p.name + "-" + library.name, library.content})
			names = append(names, fmt.Sprintf("%q", p.name+"-"+library.name))
		}
		if len(names) > 0 {
			p.descriptor += "tmpjars = [" + strings.Join(names, ", ") + "]\n"
		}
		return prepareWrites(dropDir, bytesPerSecond, append(all, file{p.name + ".job.toml", []byte(p.descriptor)}, file{p.name + bundle.ReadySuffix, nil}))
	}
}

func prepareDirectory(dropDir string, p bundleContent) func() time.Time {
	return prepareWrites(dropDir, 0, append(p.listFiles(p.name+"/"), file{p.name + bundle.ReadySuffix, nil}))
}

func prepareUnmarkedDirectory(dropDir string, p bundleContent) func() time.Time {
	return prepareWrites(dropDir, 0, p.listFiles(p.name+"/"))
}

// prepareWrites returns a function that writes files and returns the time just before the last write.
func prepareWrites(dropDir string, bytesPerSecond int, files []file) func() time.Time {
	return func() (completedAt time.Time) {
		for _, f := range files {
			if bytesPerSecond > 0 {
				time.Sleep(time.Duration(len(f.content)) * time.Second / time.Duration(bytesPerSecond))
			}
			completedAt = time.Now()
			abortOnError(os.MkdirAll(filepath.Dir(filepath.Join(dropDir, f.name)), 0o755))
			abortOnError(os.WriteFile(filepath.Join(dropDir, f.name), f.content, 0o644))
		}
		return completedAt
	}
}
