package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/jobdrop/jobdrop/daemon/config"
	"github.com/jobdrop/jobdrop/daemon/health"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/safedir"
)

// lowSpaceBytes is the free space in the state directory below which doctor warns.
const lowSpaceBytes = 1 << 30

func (c *checker) checkStateDir(ctx context.Context, configuration *config.Config) {
	if err := configuration.CheckStateDirIsLocal(); err != nil {
		c.addFault("state_dir", err, "")
		return
	}
	// The daemon creates the directory. One created here would have the wrong owner.
	dir, existing := configuration.StateDir, configuration.FindExistingStateDir()
	var disk unix.Statfs_t
	opened, err := safedir.Open(existing)
	if err == nil {
		err = errors.Join(opened.CheckWritable(), unix.Statfs(existing, &disk), opened.Close())
	}
	if err != nil {
		c.addFault("state_dir", health.ExplainStateDirError(dir, err), "")
		return
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < lowSpaceBytes {
		c.addWarning("state_dir", fmt.Sprintf("%s has only %s free", dir, humanize.IBytes(free)), "free disk space: state_dir holds a copy of each unfinished bundle")
	} else {
		c.addOK("state_dir", "%s, %s free", dir, humanize.IBytes(free))
	}
	c.checkJournal(ctx, dir)
}

func (c *checker) checkJournal(ctx context.Context, stateDir string) {
	if err := journal.CheckIntegrity(ctx, stateDir); errors.Is(err, fs.ErrNotExist) {
		return
	} else if err != nil {
		c.addFault("journal", health.ExplainJournalError(stateDir, err), "")
		return
	}
	j, err := journal.OpenReadOnly(ctx, stateDir)
	if err != nil {
		c.addFault("journal", err, "") // the error for another format has its own fix
		return
	}
	j.Close()
	c.addOK("journal", "every page is intact")
}

// checkDropDir checks the drop directory dir. The check name "folder" is a value in the --json output, so it keeps its spelling.
func (c *checker) checkDropDir(dir string) {
	drop, err := safedir.Open(dir)
	if err != nil {
		c.addFault("folder", health.ExplainDropError(dir, err), "")
		return
	}
	defer drop.Close()
	stat, err := drop.Stat(".")
	if err != nil {
		c.addFault("folder", err, health.ServiceRightsHint)
		return
	}
	owner, isOwner := getUserName(int(stat.Owner)), int(stat.Owner) == os.Geteuid()
	if stat.Mode&unix.S_IWOTH != 0 {
		c.addWarning("folder", "everyone on this host can write here, and so run jobs as this drop's user", "chmod o-w "+dir)
	} else {
		c.addOK("folder", "owned by %s", owner)
	}
	if isOwner || hasCapability(unix.CAP_DAC_OVERRIDE) {
		c.addOK("read", "uploads can be read, whatever their mode")
	} else {
		c.addWarning("read", "files that "+owner+" uploads with mode 0600 cannot be read", health.ServiceRightsHint)
	}

	probe := safedir.NewTempName()
	if err = drop.CheckWritableAndShared(); err == nil {
		err = drop.ReplaceFile(probe, nil, safedir.Volatile)
	}
	if err != nil {
		c.addFault("write", health.ExplainDropError(dir, err), "")
		return
	}
	defer drop.Remove(probe) //nolint:errcheck // the daemon ignores a stale probe file
	c.addOK("write", "receipts can be written")
	switch {
	case !isOwner && !hasCapability(unix.CAP_LEASE):
		c.addWarning("lease", "without CAP_LEASE, a stalled upload cannot be distinguished from a finished one", health.ServiceRightsHint)
	case drop.GetWriterState(probe) == safedir.WriterUnknown:
		c.addWarning("lease", "this file system does not report whether a file is open for writing", "send archives, or set require_ready = true")
	default:
		c.addOK("lease", "files that are open for writing can be detected")
	}
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<capability) != 0
}

func (c *checker) checkLibraries(path string) {
	jarCount := 0
	root := path
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		root += "/" // makes WalkDir follow a symbolic link to a directory
	}
	err := filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && strings.EqualFold(filepath.Ext(name), ".jar") {
			jarCount++
			err = checkReadable(name)
		}
		return err
	})
	if err != nil {
		c.addFault("libraries", err, health.SelectHint(err, path, "name a directory or a jar that the daemon can read"))
		return
	}
	c.addOK("libraries", "%s, jars: %d", path, jarCount)
}

func checkReadable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}
