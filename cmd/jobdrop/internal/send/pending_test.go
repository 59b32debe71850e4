package send_test

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobdrop/jobdrop/cmd/jobdrop/internal/send"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

func TestOnlyOneConcurrentSubmitSucceeds(t *testing.T) {
	for name, dropFiles := range map[string]files{"new name": {"drop/.keep": ""}, "answered archive": {"drop/wc.job.zip": "old"}} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeFiles(t, dropFiles)
			writeFiles(t, files{"wc/job.toml": "main = 'M'"})
			var successCount atomic.Int32
			var submits sync.WaitGroup
			for range 8 {
				localBundle := require.Value(send.LoadBundle("wc", "", settings.Drop{}))(t)
				submits.Go(func() {
					if _, err := localBundle.WriteArchive(t.Context(), "drop", func(int) {}); err == nil {
						successCount.Add(1)
					} else if fault.As(err) == nil {
						t.Errorf("WriteArchive returned %v, expected a fault", err)
					}
				})
			}
			submits.Wait()
			if successCount.Load() != 1 || !send.HasPendingArchive("drop", "wc") {
				t.Errorf("%d submits succeeded, expected 1 with a pending archive", successCount.Load())
			}

			// Deleting the archive withdraws the request.
			if err := os.Remove("drop/wc.job.zip"); err != nil || send.HasPendingArchive("drop", "wc") {
				t.Errorf("the archive is still pending after os.Remove returned %v", err)
			}
		})
	}
}
