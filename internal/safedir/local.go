package safedir

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Values of statfs's f_type that package unix does not name.
const (
	hfsPlusMagic = 0x482b
	jfsMagic     = 0x3153464a
	ntfsMagic    = 0x5346544e
	ntfs3Magic   = 0x7366746e
	ubifsMagic   = 0x24051905
	zfsMagic     = 0x2fc12fc1
)

// localFileSystems lists the types that only one kernel can write, so that its
// locks, leases and events cover every writer. FUSE and eCryptfs are absent
// because their backing store can be remote.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, // also ext2 and ext3
	unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic,
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
	unix.REISERFS_SUPER_MAGIC, unix.NILFS_SUPER_MAGIC, unix.JFFS2_SUPER_MAGIC, jfsMagic, ubifsMagic,
	unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, ntfsMagic, ntfs3Magic, hfsPlusMagic,
	unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1,
}

func isLocalFileSystem(fileSystemType uint32) bool {
	return slices.Contains(localFileSystems, fileSystemType)
}
