package settings

import (
	"github.com/jobdrop/jobdrop/internal/fault"
)

// NewBundleReplacedError returns the reason for stopping a run whose bundle changed before its job was sent.
func NewBundleReplacedError() *fault.Error {
	return fault.New(fault.BundleChanged, "the bundle changed before it was submitted")
}

// NewIncompleteUploadError returns the reason for stopping a provisional run whose bundle changed after its job was sent.
func NewIncompleteUploadError() *fault.Error {
	return fault.New(fault.BundleChanged, "the bundle changed while its job ran, and no marker had followed its last file, so the upload was incomplete").
		WithHint("send an archive, or set require_ready for the drop and send the marker last")
}
