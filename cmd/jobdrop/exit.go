package main

import (
	"errors"
	"fmt"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// exitCode is a process exit status. As an error, it means that the command has already printed its result.
type exitCode int

const (
	exitOK exitCode = iota
	exitFailed
	exitUsage
	exitRejected
	exitKilled
	exitUnknown
	exitUnavailable
)

const exitCodeHelp = `Exit codes:
  0  success
  1  the job failed, a doctor check failed, or another error
  2  the command line or the configuration is wrong
  3  the bundle was rejected
  4  the job was killed
  5  the outcome is not known: the job may have run, or may still run
  6  the cluster cannot be reached`

func (code exitCode) Error() string { return fmt.Sprintf("exit code %d", int(code)) }

// Codes of errors that only the command line has.
const (
	codeUsage       fault.Code = "usage"
	codeUnavailable fault.Code = "unavailable"
	codeNoOutcome   fault.Code = "no_outcome"
	codeNoRun       fault.Code = "no_run"
)

// exitError is an error with a specific exit code.
type exitError struct {
	error
	code exitCode
}

func (f exitError) Unwrap() error { return f.error }

func newUsageError(err error) error { return exitError{err, exitUsage} }

// classifyBundleError attaches exitRejected to err if its cause is the bundle, and not the installation.
func classifyBundleError(err error) error {
	if cause := fault.As(err); cause != nil {
		switch cause.Code {
		case fault.BadConfig, fault.WrongEndpoint, fault.Authentication, fault.Internal:
		default:
			return exitError{err, exitRejected}
		}
	}
	return err
}

// reportError prints err, unless it is nil or an exitCode, and returns the process exit code.
func (c *cli) reportError(err error) exitCode {
	if err == nil {
		return exitOK
	}
	if code, isReported := errors.AsType[exitCode](err); isReported {
		return code
	}
	code, cause := exitFailed, fault.As(err)
	switch {
	case cause == nil && errors.Is(err, hadoop.ErrUnavailable):
		code, cause = exitUnavailable, fault.New(codeUnavailable, "%v", err).WithHint("jobdrop doctor checks the cluster")
	case cause == nil:
		cause = fault.New(fault.Internal, "%v", err)
	case cause.Code == fault.BadConfig:
		code = exitUsage
	}
	if exitErr, ok := errors.AsType[exitError](err); ok {
		code = exitErr.code
	}
	if c.json {
		_ = c.printJSON(map[string]any{"error": cause})
	}
	fmt.Fprintf(c.stderr, "jobdrop: %s\n", escapeControls(cause.Message))
	if cause.Hint != "" {
		fmt.Fprintf(c.stderr, "    fix: %s\n", escapeControls(cause.Hint))
	}
	return code
}
