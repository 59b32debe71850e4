package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// SubmissionsDir is the directory, in a driver's work directory, in which its JVM
// creates an empty file before each submit. The caller creates the directory. The
// JVM never does, and does not submit a job for which it cannot create the file.
const SubmissionsDir = "submissions"

// closedSubmissionsDir is the name of SubmissionsDir after CloseSubmissions.
const closedSubmissionsDir = "submissions-closed"

// SubmissionState is the result of a submit call, as recorded by the driver's JVM.
type SubmissionState string

// A record is created as Sending, and renamed when the master has replied.
const (
	Sending  SubmissionState = "sending"
	Accepted SubmissionState = "accepted"
	Refused  SubmissionState = "refused"
)

// Submission is the record of a job or YARN application that a driver submitted.
type Submission struct {
	Index int // in the order of submission
	ID    hadoop.JobID
	User  string
	State SubmissionState
	Time  time.Time // the file's modification time
}

// FormatFileName returns the name of the record's file, as SubmissionLog.java writes it.
func (s Submission) FormatFileName() string {
	return fmt.Sprintf("%d,%s,%s,%s", s.Index, s.ID, url.QueryEscape(s.User), s.State)
}

var submissionFileName = regexp.MustCompile(`^(\d+),((?:job|application)_[^_,]+_\d+),([^,]+),(sending|accepted|refused)$`)

func parseSubmission(file hadoop.FileInfo) (Submission, error) {
	fields := submissionFileName.FindStringSubmatch(path.Base(file.Path))
	if fields == nil {
		return Submission{}, fmt.Errorf("the name of %s is not INDEX,ID,USER,STATE", file.Path)
	}
	index, indexErr := strconv.Atoi(fields[1])
	user, userErr := url.QueryUnescape(fields[3])
	if err := errors.Join(indexErr, userErr); err != nil {
		return Submission{}, fmt.Errorf("parse the name of %s: %w", file.Path, err)
	}
	return Submission{index, hadoop.JobID(fields[2]), user, SubmissionState(fields[4]), file.Modified}, nil
}

// ListSubmissions returns the records of a running driver, ordered by Index. With
// an error it returns the records that it could read.
func ListSubmissions(ctx context.Context, fsys hadoop.FileSystem, workDir string) ([]Submission, error) {
	return listSubmissions(ctx, fsys, path.Join(workDir, SubmissionsDir))
}

// CloseSubmissions makes every later submit of the driver fail, and then is like
// ListSubmissions. The list is therefore complete, although a driver's JVM can
// outlive its killed job. The call is idempotent.
func CloseSubmissions(ctx context.Context, fsys hadoop.FileSystem, workDir string) ([]Submission, error) {
	closed := path.Join(workDir, closedSubmissionsDir)
	err := fsys.Rename(ctx, path.Join(workDir, SubmissionsDir), closed)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		submissions, listErr := ListSubmissions(ctx, fsys, workDir)
		return submissions, errors.Join(err, listErr)
	}
	return listSubmissions(ctx, fsys, closed)
}

func listSubmissions(ctx context.Context, fsys hadoop.FileSystem, dir string) ([]Submission, error) {
	var submissions []Submission
	var parseErr error
	err := fsys.List(ctx, dir, hadoop.StatusOnly, func(page []hadoop.FileInfo) error {
		for _, file := range page {
			if submission, err := parseSubmission(file); err != nil {
				parseErr = err
			} else {
				submissions = append(submissions, submission)
			}
		}
		return nil
	})
	slices.SortFunc(submissions, func(a, b Submission) int { return cmp.Compare(a.Index, b.Index) })
	return submissions, cmp.Or(err, parseErr)
}
