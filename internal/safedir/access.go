package safedir

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// ErrCannotGrantAccess means that a new file cannot be made readable to all
// writers of the directory without also making it readable to other users.
var ErrCannotGrantAccess = errors.New("the file system has no POSIX ACLs, so receipts cannot be made readable to the directory's writers alone")

// grantWritersAccess makes a new, private file accessible to exactly the users
// who may write the directory. fullAccess is the permission bits of the owner.
// After an error the file is accessible to fewer users, never to more.
func (d *Dir) grantWritersAccess(file *os.File, fullAccess uint16) error {
	directory, err := StatFile(d.root)
	if err != nil {
		return err
	}
	directoryACL, err := readACL(d.root, directory.Mode)
	if err != nil {
		return err
	}
	// Either call may lack the privilege; the stat below shows the result. The owner
	// changes only for root: another user could then not rename the file in a sticky directory.
	if os.Geteuid() != 0 || file.Chown(int(directory.Owner), int(directory.Group)) != nil {
		_ = file.Chown(-1, int(directory.Group))
	}
	created, err := StatFile(file)
	if err != nil {
		return err
	}
	fileACL := deriveACL(directoryACL, directory, created, fullAccess)
	if err := writeACL(file, fileACL); err == nil || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}

	// No ACLs. The mode is set before the owner, since CAP_CHOWN does not imply CAP_FOWNER.
	// A file system that ignores both decides access by its mount options.
	mode := fileACL.toMode()
	_ = file.Chmod(mode)
	_, groupDiffers := fileACL[aclNamedGroup|aclKey(directory.Group)]
	switch {
	case !fileACL.hasNamedEntries():
	case !groupDiffers && directory.Mode&unix.S_ISVTX == 0 && file.Chown(int(directory.Owner), -1) == nil:
	case isAccessibleOnlyToWriters(directoryACL):
		// The directory itself excludes all other users.
		readAccess := os.FileMode(fullAccess &^ permWrite)
		return file.Chmod(mode | readAccess<<3 | readAccess)
	default:
		return ErrCannotGrantAccess
	}
	return nil
}

func canCreateFiles(permissions uint16) bool {
	return permissions&(permWrite|permExecute) == permWrite|permExecute
}

// deriveACL maps each entry of a directory's ACL to one for a file in it: access
// for a writer, none for any other. Entries without access stay, because they
// override a group or "other" entry that would grant it.
func deriveACL(directoryACL acl, directory, file FileStat, fullAccess uint16) acl {
	fileACL := acl{}
	for key := range directoryACL {
		if fileACL[key] = 0; canCreateFiles(directoryACL.getEffectivePermissions(key)) {
			fileACL[key] = fullAccess
		}
	}
	fileACL[aclOwner] = fullAccess
	fileACL[aclOther] &^= permWrite
	if file.Owner != directory.Owner {
		fileACL[aclNamedUser|aclKey(directory.Owner)] = fullAccess
	}
	if file.Group != directory.Group && fileACL[aclOwningGroup] != fileACL[aclOther] {
		fileACL[aclNamedGroup|aclKey(directory.Group)] |= fileACL[aclOwningGroup]
		fileACL[aclOwningGroup] = fileACL[aclOther]
	}
	const baseEntryCount = 3
	if delete(fileACL, aclMask); len(fileACL) > baseEntryCount {
		fileACL[aclMask] = fullAccess
	}
	return fileACL
}

// isAccessibleOnlyToWriters reports whether every user who may search a directory may also write it.
func isAccessibleOnlyToWriters(directoryACL acl) bool {
	for key := range directoryACL {
		permissions := directoryACL.getEffectivePermissions(key)
		if key != aclOwner && key != aclMask && permissions&permExecute != 0 && !canCreateFiles(permissions) {
			return false
		}
	}
	return true
}
