package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed Submit.java
var submitSource []byte

const (
	libraryCount = 40
	libraryBytes = 36_000_000
)

type file struct {
	name    string
	content []byte
}

func (r *fixture) buildJar() {
	source, classes := filepath.Join(r.newDir(), "Submit.java"), r.newDir()
	abortOnError(os.WriteFile(source, submitSource, 0o644))
	abortOnError(r.cluster.CompileJava(r.ctx, classes, source))
	var packed bytes.Buffer
	jar := zip.NewWriter(&packed)
	copyEntries(jar, "", valueOrAbort(os.ReadFile(r.cluster.ExamplesJar)))
	abortOnError(jar.AddFS(os.DirFS(classes)))
	abortOnError(jar.Close())
	r.jar, r.jarPath = packed.Bytes(), filepath.Join(r.dir, "wordcount.jar")
	abortOnError(os.WriteFile(r.jarPath, r.jar, 0o644))
}

func copyEntries(writer *zip.Writer, prefix string, jar []byte) {
	for _, entry := range valueOrAbort(zip.NewReader(bytes.NewReader(jar), int64(len(jar)))).File {
		// A manifest would override the main class given to hadoop jar.
		if !entry.FileInfo().IsDir() && entry.Name != "META-INF/MANIFEST.MF" {
			entry.Name = prefix + entry.Name
			abortOnError(writer.Copy(entry))
		}
	}
}

// selectLibraries returns libraryCount third-party jars of the sandbox, mixing large and small ones to total about
// libraryBytes. Hadoop 1 has too few, so some are used twice.
func (r *fixture) selectLibraries() []file {
	var large, small [][]byte
	for pattern := range strings.SplitSeq(r.cluster.Classpath, ":") {
		for _, jar := range valueOrAbort(filepath.Glob(pattern)) {
			if !strings.HasSuffix(filepath.Dir(jar), "/lib") || strings.HasPrefix(filepath.Base(jar), "hadoop-") {
				continue
			}
			if content := valueOrAbort(os.ReadFile(jar)); len(content) > libraryBytes/libraryCount {
				large = append(large, content)
			} else if len(content) > 100_000 {
				small = append(small, content)
			}
		}
	}
	slices.SortStableFunc(large, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	selected, total := make([]file, libraryCount), 0
	for i := range selected {
		from := small
		if total+len(large[0]) <= libraryBytes && total <= (i+1)*libraryBytes/libraryCount {
			from = large
		}
		selected[i] = file{fmt.Sprintf("%02d.jar", i), from[0]}
		total += len(from[0])
		copy(from, append(slices.Clone(from[1:]), from[0]))
	}
	return r.makeUniqueCopies(selected)
}

func sumMegabytes(files []file) (total float64) {
	for _, f := range files {
		total += float64(len(f.content)) / 1e6
	}
	return total
}

// makeUniqueCopies returns copies of jars with new digests, by giving each a unique zip comment.
func (r *fixture) makeUniqueCopies(jars []file) []file {
	const endRecord, commentLengthOffset = "PK\x05\x06", 20
	copies := make([]file, len(jars))
	for i, jar := range jars {
		comment := r.generateName()
		end := bytes.LastIndex(jar.content, []byte(endRecord)) + commentLengthOffset
		copies[i] = file{jar.name, slices.Concat(jar.content[:end], binary.LittleEndian.AppendUint16(nil, uint16(len(comment))), []byte(comment))}
	}
	return copies
}

// buildFatJar returns the job jar with library classes shaded in repeatedly, until it has about size bytes.
func (r *fixture) buildFatJar(size int) (content []byte, entries int) {
	packed := bytes.NewBuffer(make([]byte, 0, size+size/4))
	jar, libraries := zip.NewWriter(packed), r.selectLibraries()
	copyEntries(jar, "", r.jar)
	const directoryOverhead = 0.08 // the approximate size of the central directory, relative to the entries
	for n := 0; float64(packed.Len())*(1+directoryOverhead) < float64(size); n++ {
		copyEntries(jar, r.generateName()+"/", libraries[n%len(libraries)].content)
	}
	abortOnError(jar.Close())
	return packed.Bytes(), len(valueOrAbort(zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))).File)
}
