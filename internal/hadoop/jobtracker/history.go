package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// historyFile is a file named ID_SUBMITTED_USER_NAME. ID_conf.xml is in the same directory.
type historyFile struct {
	store     store
	dir, name string
	run       jobRun
}

// jobRun is a job id and a submission time, which distinguishes jobs that reuse the id.
type jobRun struct {
	id      jobID
	started int64
}

var historyNamePattern = regexp.MustCompile(`^(job_[^_]+_\d+)_(\d+)_`)

func getConfPath(dir string, id jobID) string {
	return path.Join(dir, string(id.toJobID())+"_conf.xml")
}

// findHistory searches the job's output directory, then the done directory.
func (s *Scheduler) findHistory(ctx context.Context, ref hadoop.JobRef, id jobID) (jobHistory, error) {
	var found jobHistory
	if ref.Output != "" {
		hdfs, dir := hdfsStore{s.opts.FS}, path.Join(ref.Output, "_logs/history")
		files, err := listHistory(ctx, hdfs, dir)
		if err != nil {
			return jobHistory{}, err
		}
		if found, err = s.readMatchingHistory(ctx, ref, id, files); err != nil || found.status.State.IsFinal() {
			return found, err
		}
		if !found.started && len(files) > 0 {
			// The content of a history file that was never closed is unreadable.
			job, err := readConf(ctx, hdfs, getConfPath(dir, id))
			if errors.Is(err, errUndecodable) {
				found.readErr = err // the done directory may have the outcome
			} else if err != nil {
				return jobHistory{}, err
			}
			found.started = job != nil && job.Get(hadoop.TokenKey) == ref.Token
		}
	}

	files, err := s.listDoneHistory(ctx, ref.Issued, func(_ int64, serialDir string) bool { return serialDir == formatSerialDir(id) })
	if err != nil {
		return jobHistory{}, err
	}
	done, err := s.readMatchingHistory(ctx, ref, id, files)
	done.started = done.started || found.started
	if !done.status.State.IsFinal() {
		done.readErr = errors.Join(found.readErr, done.readErr)
	}
	return done, err
}

// readMatchingHistory reads the file in files, if any, whose first record has ref.Token. The adjacent ID_conf.xml is
// not used, because it can belong to an earlier job with the same id.
func (s *Scheduler) readMatchingHistory(ctx context.Context, ref hadoop.JobRef, id jobID, files []historyFile) (jobHistory, error) {
	var readErr error
	for _, file := range files {
		if file.run.id != id {
			continue
		}
		found, err := file.readHistory(ctx, func(first submission) bool { return s.matchesRef(ref, first) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			readErr = fmt.Errorf("read the history of %s: %w", ref.ID, err)
			if ctx.Err() != nil || errors.Is(err, hadoop.ErrUnavailable) {
				return jobHistory{}, readErr
			}
		}
		if found.started {
			found.readErr = readErr
			return found, nil
		}
	}
	return jobHistory{readErr: readErr}, nil
}

func (f historyFile) readHistory(ctx context.Context, matches func(submission) bool) (jobHistory, error) {
	content, err := f.store.openFile(ctx, path.Join(f.dir, f.name))
	if err != nil {
		return jobHistory{}, err
	}
	defer content.Close()
	return parseHistory(content, matches)
}

func listHistory(ctx context.Context, from store, dir string) (files []historyFile, err error) {
	names, err := from.listDir(ctx, dir)
	for _, name := range names {
		if parts := historyNamePattern.FindStringSubmatch(name); parts != nil {
			id, badID := parseJobID(hadoop.JobID(parts[1]))
			started, badTime := strconv.ParseInt(parts[2], 10, 64)
			if parseErr := errors.Join(badID, badTime); parseErr != nil {
				return nil, fmt.Errorf("%w the name of %s: %w", errUndecodable, path.Join(dir, name), parseErr)
			}
			files = append(files, historyFile{from, dir, name, jobRun{id, started}})
		}
	}
	return files, filterInconclusive(ctx, err)
}

// formatSerialDir returns the name of the history directory of id, which is shared by 1000 consecutive jobs.
func formatSerialDir(id jobID) string { return fmt.Sprintf("%06d", id.number/1000) }

// doneDirPattern matches a leaf of the done directory: HOST_START_/YEAR/MONTH/DAY/SERIAL, where START is the
// JobTracker's start time.
var doneDirPattern = regexp.MustCompile(`_(\d+)_/\d+/\d+/\d+/(\d+)$`)

// listDoneHistory lists the history files of jobs that finished after the given time, in the directories that matches
// accepts.
func (s *Scheduler) listDoneHistory(ctx context.Context, after time.Time, matches func(trackerStart int64, serialDir string) bool) ([]historyFile, error) {
	from, root := s.getDoneDir()
	firstDay := after.Add(-maxTimeZoneLag).UTC().Format("2006/01/02")

	var files []historyFile
	var walk func(dir string, depth int) error
	walk = func(dir string, depth int) error {
		if parts := doneDirPattern.FindStringSubmatch(dir); parts != nil {
			if start, _ := strconv.ParseInt(parts[1], 10, 64); !matches(start, parts[2]) {
				return nil
			}
			found, err := listHistory(ctx, from, dir)
			files = append(files, found...)
			return err
		}
		if depth > 4 {
			return nil
		}
		// Below HOST_START_, the relative path is a prefix of a date.
		if _, date, ok := strings.Cut(dir[len(root):], "_/"); ok && date < firstDay[:min(len(date), len(firstDay))] {
			return nil
		}
		names, err := from.listDir(ctx, dir)
		for _, name := range names {
			if err := walk(path.Join(dir, name), depth+1); err != nil {
				return err
			}
		}
		return filterInconclusive(ctx, err)
	}
	err := walk(root, 0)
	return files, err
}
