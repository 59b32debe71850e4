package pipeline_test

// The bundles of the lifecycle tests, and what their jobs do on the fake cluster.

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

const (
	inputDirectory   = "/user/etl/in"
	resultsDirectory = "/user/etl/results"
	outputDirectory  = resultsDirectory + "/out"

	inputSetting      = `input = "` + inputDirectory + `"`
	outputSetting     = `output = "` + outputDirectory + `"`
	fetchTextSetting  = `fetch_output = "text"`
	replaceSetting    = `replace_output = true`
	standardJobOutput = "ALPHA\nBETA\n"

	standardJobDuration = 2 * time.Second
)

// mergeFiles returns a copy of files with additions added or replaced.
func (files fileTree) mergeFiles(additions fileTree) fileTree {
	merged := maps.Clone(files)
	maps.Copy(merged, additions)
	return merged
}

// buildClassFile returns a public class (JVMS chapter 4) with a default constructor. Each
// of methods is a name followed by a descriptor; main is static. No method has code.
func buildClassFile(name, superclass string, methods ...string) string {
	const utf8Tag, classTag, publicFlag, staticFlag, java8Version = 1, 7, 0x1, 0x8, 52
	var pool []byte
	constantCount := uint16(0)
	addText := func(text string) uint16 {
		pool = append(binary.BigEndian.AppendUint16(append(pool, utf8Tag), uint16(len(text))), text...)
		constantCount++
		return constantCount
	}
	addClass := func(name string) uint16 {
		nameIndex := addText(name)
		pool = binary.BigEndian.AppendUint16(append(pool, classTag), nameIndex)
		constantCount++
		return constantCount
	}
	methods = append(methods, "<init>()V")
	body := []uint16{publicFlag, addClass(name), addClass(superclass), 0, 0, uint16(len(methods))} // no interfaces or fields
	for _, method := range methods {
		methodName, descriptor, _ := strings.Cut(method, "(")
		flags := uint16(publicFlag)
		if methodName == "main" {
			flags |= staticFlag
		}
		body = append(body, flags, addText(methodName), addText("("+descriptor), 0)
	}
	file, _ := binary.Append(nil, binary.BigEndian, []uint16{0xCAFE, 0xBABE, 0, java8Version, constantCount + 1}) // fails only for types of no fixed size
	file, _ = binary.Append(append(file, pool...), binary.BigEndian, append(body, 0))
	return string(file)
}

var (
	applicationJarContent = fileTree{
		"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\nMain-Class: app.Main\n",
		"app/Upper.class":      buildClassFile("app/Upper", "org/apache/hadoop/mapreduce/Mapper"),
		"app/Main.class":       buildClassFile("app/Main", "java/lang/Object", "main([Ljava/lang/String;)V"),
		"app/Format.class": buildClassFile("app/Format", "org/apache/hadoop/mapreduce/lib/input/TextInputFormat",
			"getSplits(Lorg/apache/hadoop/mapreduce/JobContext;)Ljava/util/List;"),
	}.buildZip()
	libraryJarContent   = fileTree{"lib/Util.class": buildClassFile("lib/Util", "java/lang/Object")}.buildZip()
	streamingJarContent = fileTree{"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\n"}.buildZip()
)

func buildDescriptor(settings ...string) string { return strings.Join(settings, "\n") + "\n" }

// buildMapperBundle has no input or output unless settings give them.
func buildMapperBundle(settings ...string) fileTree {
	return fileTree{"app.jar": applicationJarContent, "job.toml": buildDescriptor(`mapper = "app.Upper"`) + buildDescriptor(settings...)}
}

func buildClassesBundle(settings ...string) fileTree {
	return buildMapperBundle(append([]string{inputSetting, outputSetting}, settings...)...)
}

func buildSplitterBundle(settings ...string) fileTree {
	return buildClassesBundle(append([]string{`input_format = "app.Format"`}, settings...)...)
}

func buildStreamingBundle(settings ...string) fileTree {
	return fileTree{
		"upper.sh": "#!/bin/sh\r\ntr a-z A-Z\r\n",
		"job.toml": buildDescriptor(`map_command = "upper.sh"`, inputSetting, outputSetting) + buildDescriptor(settings...),
	}
}

func buildDriverBundle(settings ...string) fileTree {
	return fileTree{
		"app.jar":  applicationJarContent,
		"job.toml": buildDescriptor(`main = "app.Main"`, `args = ["`+inputDirectory+`", "`+outputDirectory+`"]`, outputSetting) + buildDescriptor(settings...),
	}
}

// runStandardProgram writes the input in upper case to the output, whichever kind of job it is given.
func runStandardProgram(ctx context.Context, job *fake.Job) error {
	switch {
	case job.IsSplitter():
		return errors.Join(sleepWithContext(ctx, standardJobDuration), job.WriteSplits(ctx, split.NewSingleSplit("app.Split"), 1, "app.set.by.format", "yes"))
	case job.Driver:
		return runStandardDriver(ctx, job)
	}
	return runUpperCaseMapper(ctx, job, job.Conf.Get("mapreduce.input.fileinputformat.inputdir"))
}

func runUpperCaseMapper(ctx context.Context, job *fake.Job, inputPaths string) error {
	job.UpdateStatus(func(status *hadoop.Status) { status.Map = 0.5 })
	if err := sleepWithContext(ctx, standardJobDuration); err != nil {
		return err
	}
	var input []byte
	for inputPath := range strings.SplitSeq(inputPaths, ",") {
		err := job.FS.List(ctx, strings.TrimPrefix(inputPath, fake.URI), hadoop.StatusOnly, func(files []hadoop.FileInfo) error {
			for _, file := range files {
				content, err := hadoop.ReadFile(ctx, job.FS, file.Path, 1<<20)
				if err != nil {
					return err
				}
				input = append(input, content...)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	job.Counters["app"] = map[string]int64{"lines": int64(bytes.Count(input, []byte("\n")))}
	return job.WriteOutput(ctx, strings.ToUpper(string(input)))
}

// runStandardDriver starts one child with its two arguments as input and output, and waits for it.
func runStandardDriver(ctx context.Context, driver *fake.Job) error {
	command, err := driver.ReadCommand(ctx)
	if err != nil {
		return err
	}
	child, err := driver.StartChild(ctx, "child", command[2], func(ctx context.Context, job *fake.Job) error {
		return runUpperCaseMapper(ctx, job, command[1])
	})
	if err != nil {
		return err
	}
	child.Wait(ctx)
	return driver.WriteExit(ctx, 0, "driver done\n") // writes nothing once the driver is killed
}

// runUntilKilled hangs. As a driver, it first starts two children that hang too.
func runUntilKilled(ctx context.Context, job *fake.Job) error {
	for index := 0; job.Driver && index < 2; index++ {
		if _, err := job.StartChild(ctx, "child", "", runUntilKilled); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return ctx.Err()
}

func runFailingTask(context.Context, *fake.Job) error {
	return &fake.TaskError{
		Diagnostics: "java.io.IOException: outer\n\tat app.Upper.map(Upper.java:1)\nCaused by: java.lang.ArithmeticException: / by zero\n",
		Stderr:      "stderr text", Syslog: "syslog text",
	}
}

func sleepWithContext(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
