package e2e_test

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/jobdrop/jobdrop/internal/testenv"
)

// Each user has a primary group with the same id. groupMemberID is also in ownerGroupID.
const (
	ownerID       = 61010
	groupMemberID = 61011
	aclWriterID   = 61012
	aclReaderID   = 61013
	otherUserID   = 61014
	ownerGroupID  = 61020
)

func buildSetprivCommand(t *testing.T, uid int, capabilities string) []string {
	command := []string{testenv.RequireProgram(t, "setpriv"), fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--pdeathsig=KILL", "--clear-groups"}
	if uid == groupMemberID {
		command[len(command)-1] = fmt.Sprint("--groups=", ownerGroupID)
	}
	if capabilities != "" {
		command = append(command, "--inh-caps="+capabilities, "--ambient-caps="+capabilities)
	}
	return command
}

func TestOnlyWritersOfTheDropReadReceipts(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t) // to act as other Unix users
	const serviceCapabilities, releasedCapabilities = "+chown,+dac_override,+lease", "+dac_override,+lease"
	namedEntries := fmt.Sprintf("u:%d:rwx,u:%d:rx,d:u:%[2]d:rx", aclWriterID, aclReaderID)
	for name, test := range map[string]struct {
		fileSystem, mode, acl string // ramfs has no ACLs
		capabilities          string // empty for a daemon that runs as root
		expectedReaders       []int
	}{
		"root":                   {"tmpfs", "755", "", "", []int{ownerID}},
		"root, ACL":              {"tmpfs", "755", namedEntries, "", []int{ownerID, aclWriterID}},
		"service":                {"tmpfs", "755", "", serviceCapabilities, []int{ownerID}},
		"service, group and ACL": {"tmpfs", "1775", namedEntries, serviceCapabilities, []int{ownerID, groupMemberID, aclWriterID}},
		"service, ACL mask":      {"tmpfs", "775", namedEntries + ",m:rx", serviceCapabilities, []int{ownerID}},
		"service, ACL group":     {"tmpfs", "755", fmt.Sprintf("g:%d:rwx", aclWriterID), serviceCapabilities, []int{ownerID, aclWriterID}},
		"service, no ACLs":       {"ramfs", "775", "", serviceCapabilities, []int{ownerID, groupMemberID}},
		"no CAP_CHOWN":           {"tmpfs", "775", "", releasedCapabilities, []int{ownerID, groupMemberID}},
		"no CAP_CHOWN, no ACLs":  {"ramfs", "770", "", releasedCapabilities, []int{ownerID, groupMemberID}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newOfflineService(t)
			namespace := newMountNamespace(s)
			namespace.runCommand("mount", "-t", test.fileSystem, "drop", s.dropDir)
			namespace.runCommand("chown", fmt.Sprint(ownerID, ":", ownerGroupID), s.dropDir)
			namespace.runCommand("chmod", test.mode, s.dropDir)
			if test.acl != "" {
				namespace.runCommand(testenv.RequireProgram(t, "setfacl"), "-m", test.acl, s.dropDir)
			}
			if test.capabilities != "" {
				s.prepareCommand = func(cmd *exec.Cmd) { namespace.enter(cmd, buildSetprivCommand(t, daemonID, test.capabilities)...) }
			}
			s.startDaemon()
			writeFile(t, namespace.translatePath(s.getDropPath("job.job.toml")), invalidDescriptor, 0o644)
			waitForFile(t, namespace.translatePath(s.getDropPath("job.failed")))
			for _, file := range []string{"job.receipt.json", "job.failed"} {
				var readers []int
				for uid := ownerID; uid <= otherUserID; uid++ {
					if namespace.newCommand(append(buildSetprivCommand(t, uid, ""), "cat", s.getDropPath(file))...).Run() == nil {
						readers = append(readers, uid)
					}
				}
				if !slices.Equal(readers, test.expectedReaders) {
					t.Errorf("readers of %s = %v, expected %v", file, readers, test.expectedReaders)
				}
			}
		})
	}
}
