package fake

import (
	"context"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/launcher"
	"github.com/jobdrop/jobdrop/internal/hadoop/split"
)

// This file writes and reads the work directory as launcher.jar does.

const launcherDirKey = "jobdrop.launcher.dir"

// IsSplitter reports whether j is a launcher job that computes splits.
func (j *Job) IsSplitter() bool { return j.Conf.Has(launcherDirKey) && !j.Driver }

func (j *Job) getWorkPath(name string) string { return path.Join(j.Conf.Get(launcherDirKey), name) }

// ReadCommand returns the main class and the arguments of a launcher job.
func (j *Job) ReadCommand(ctx context.Context) ([]string, error) {
	command, err := hadoop.ReadFile(ctx, j.FS, j.getWorkPath("command"), 1<<20)
	return strings.Split(string(command), "\x00"), err
}

// recordSubmission records that the driver in j submits id. It does nothing if j is not a launcher job.
func (j *Job) recordSubmission(ctx context.Context, id hadoop.JobID) error {
	if !j.Conf.Has(launcherDirKey) {
		return nil
	}
	earlier, err := launcher.ListSubmissions(ctx, j.FS, j.Conf.Get(launcherDirKey))
	if err != nil {
		return err
	}
	record := launcher.Submission{Index: len(earlier), ID: id, User: j.FS.user, State: launcher.Accepted}
	name := path.Join(j.getWorkPath(launcher.SubmissionsDir), record.FormatFileName())
	_, err = j.FS.Create(ctx, name, io.NewSectionReader(strings.NewReader(""), 0, 0), hadoop.CreateOptions{Perm: 0o644})
	return err
}

// WriteExit records that a launcher job's client JVM has printed output and exited with exitCode.
func (j *Job) WriteExit(ctx context.Context, exitCode int, output string) error {
	return j.FS.WriteFile(ctx, j.getWorkPath("result"), strconv.Itoa(exitCode)+"\n"+output)
}

// WriteSplits records a splitter's successful result: files, which holds splitCount
// splits, and the properties that the input format set, as name and value pairs.
func (j *Job) WriteSplits(ctx context.Context, files split.Files, splitCount int, properties ...string) error {
	return errors.Join(
		j.FS.WriteFile(ctx, j.getWorkPath("job.split"), string(files.Split)),
		j.FS.WriteFile(ctx, j.getWorkPath("job.splitmetainfo"), string(files.MetaInfo)),
		j.FS.WriteFile(ctx, j.getWorkPath("splits"), strings.Join(append([]string{strconv.Itoa(splitCount)}, properties...), "\x00")),
		j.WriteExit(ctx, 0, ""))
}
