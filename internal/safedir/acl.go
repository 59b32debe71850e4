package safedir

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// The encoding of linux/posix_acl_xattr.h: a version, then entries sorted by tag and id.
const (
	aclAttribute  = "system.posix_acl_access"
	aclVersion    = 2
	aclHeaderSize = 4
	aclEntrySize  = 8
)

// aclKey is an entry's tag in the upper 32 bits and its uid or gid in the lower, so keys sort as entries must.
type aclKey uint64

const (
	aclOwner       aclKey = 0x01 << 32
	aclNamedUser   aclKey = 0x02 << 32
	aclOwningGroup aclKey = 0x04 << 32
	aclNamedGroup  aclKey = 0x08 << 32
	aclMask        aclKey = 0x10 << 32
	aclOther       aclKey = 0x20 << 32
)

// Permission bits of one entry.
const (
	permRead    = 4
	permWrite   = 2
	permExecute = 1
)

// acl is a POSIX access ACL: the permission bits of each entry.
type acl map[aclKey]uint16

// readACL returns the ACL of file, or the equivalent of mode if it has none.
func readACL(file *os.File, mode uint32) (acl, error) {
	size, err := unix.Fgetxattr(int(file.Fd()), aclAttribute, nil)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.EOPNOTSUPP) || err == nil && size < aclHeaderSize {
		return acl{aclOwner: uint16(mode >> 6 & 7), aclOwningGroup: uint16(mode >> 3 & 7), aclOther: uint16(mode & 7)}, nil
	} else if err != nil {
		return nil, err
	}
	encoded := make([]byte, size)
	if size, err = unix.Fgetxattr(int(file.Fd()), aclAttribute, encoded); err != nil {
		return nil, err
	}
	entries := acl{}
	for entry := range slices.Chunk(encoded[aclHeaderSize:size], aclEntrySize) {
		key := aclKey(binary.LittleEndian.Uint16(entry)) << 32
		if key == aclNamedUser || key == aclNamedGroup {
			key |= aclKey(binary.LittleEndian.Uint32(entry[4:]))
		}
		entries[key] = binary.LittleEndian.Uint16(entry[2:])
	}
	return entries, nil
}

// writeACL replaces the ACL of file, including the entries that it inherited from a default ACL.
func writeACL(file *os.File, entries acl) error {
	encoded := binary.LittleEndian.AppendUint32(nil, aclVersion)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, uint16(key>>32))
		encoded = binary.LittleEndian.AppendUint16(encoded, entries[key])
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(key))
	}
	return unix.Fsetxattr(int(file.Fd()), aclAttribute, encoded, 0)
}

// getEffectivePermissions returns the bits of an entry that the mask allows.
func (a acl) getEffectivePermissions(key aclKey) uint16 {
	if mask, hasMask := a[aclMask]; hasMask && key != aclOwner && key != aclOther {
		return a[key] & mask
	}
	return a[key]
}

// hasNamedEntries reports whether a file mode cannot express the ACL.
func (a acl) hasNamedEntries() bool {
	_, hasMask := a[aclMask]
	return hasMask
}

// toMode drops the named entries.
func (a acl) toMode() fs.FileMode {
	return fs.FileMode(a[aclOwner]<<6 | a[aclOwningGroup]<<3 | a[aclOther])
}
