package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

const (
	// MaxOutputBytes limits the tail of a client's output.
	MaxOutputBytes = 32 << 10
	// MaxChangeBytes limits the properties that a job's classes set while they compute its splits.
	MaxChangeBytes = 8 << 20
)

var errNoResult = errors.New("the splitter's job wrote no result")

// DriverResult is the exit status and output of a driver.
type DriverResult struct {
	// Exited is false if the driver never started, or was killed with its task. The launcher job's own status then has
	// the reason.
	Exited   bool
	ExitCode int
	Output   string // the tail of its standard output and error; if not Exited, as last saved
}

// SplitterResult holds the splits that a job's own input format computed.
type SplitterResult struct {
	Split, MetaInfo string // paths in the work directory
	Count           int
	Changed         *conf.Conf // the properties that the job's classes set, to overlay on its configuration
}

// ReadDriverResult reads the result of a launcher job that has finished. It fails if the result file exists and cannot
// be read or parsed.
func ReadDriverResult(ctx context.Context, fsys hadoop.FileSystem, workDir string) (DriverResult, error) {
	const stateBytes = 16
	text, err := readPrefix(ctx, fsys, path.Join(workDir, "result"), stateBytes+MaxOutputBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return DriverResult{}, nil
	}
	if err != nil {
		return DriverResult{}, err
	}
	state, output, hasLineEnd := strings.Cut(text, "\n")
	result := DriverResult{Output: strings.ToValidUTF8(output, "\uFFFD")}
	if text == "" || state == "running" { // the file is empty if the task was killed while it wrote
		return result, nil
	}
	exitCode, err := strconv.Atoi(state)
	if err != nil || !hasLineEnd {
		return result, fmt.Errorf("%s/result starts with %.*q, not with a line that has an exit code", workDir, stateBytes, state)
	}
	result.Exited, result.ExitCode = true, exitCode
	return result, nil
}

// ReadSplitterResult reads the result of a finished splitter job. An exception from the job's classes is returned as a
// fault. If there is no result, it returns errNoResult, and the job's status has the reason.
func ReadSplitterResult(ctx context.Context, fsys hadoop.FileSystem, workDir string) (*SplitterResult, error) {
	client, err := ReadDriverResult(ctx, fsys, workDir)
	if err != nil {
		return nil, err
	}
	if !client.Exited {
		return nil, errNoResult
	}
	text, err := readPrefix(ctx, fsys, path.Join(workDir, "splits"), MaxChangeBytes+1)
	if client.ExitCode != 0 || errors.Is(err, fs.ErrNotExist) {
		return nil, client.newSplitterFault()
	}
	if err != nil {
		return nil, err
	}
	if len(text) > MaxChangeBytes {
		return nil, fault.New(fault.LimitExceeded, "the input format set more than %d bytes of properties", MaxChangeBytes).
			WithHint("keep large data in the splits or in a file")
	}
	fields := strings.Split(text, "\x00")
	count, err := strconv.Atoi(fields[0])
	if err != nil || count < 0 || len(fields)%2 == 0 {
		return nil, fault.New(fault.SplitsFailed, "the input format set a property that job.xml cannot hold").
			WithHint("keep NUL characters out of properties")
	}
	changed := conf.New()
	for i := 1; i < len(fields); i += 2 {
		changed.Set(fields[i], fields[i+1])
	}
	unsetByPrefix(changed, validatedKeys)
	return &SplitterResult{path.Join(workDir, "job.split"), path.Join(workDir, "job.splitmetainfo"), count, changed}, nil
}

func readPrefix(ctx context.Context, fsys hadoop.FileSystem, name string, limit int64) (string, error) {
	file, err := fsys.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit))
	return string(content), err
}
