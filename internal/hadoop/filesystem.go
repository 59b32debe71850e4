package hadoop

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// FileSystem is a client of one HDFS for one user. Paths are clean and absolute, with no scheme. Methods are safe for
// concurrent use, concurrent calls are pipelined, and each call has its own timeout. Errors match fs.ErrNotExist,
// fs.ErrExist, fs.ErrPermission, ErrQuota or ErrUnavailable where these apply. Only ErrUnavailable is retryable.
type FileSystem interface {
	// URI returns the scheme and authority that qualify a path, as in hdfs://nn:8020.
	URI() string

	// Owns reports whether the authority of an hdfs URI names this file system. It does no I/O.
	Owns(authority string) bool

	Stat(ctx context.Context, path string) (FileInfo, error)

	// List calls visit with each page of the children of dir, in the NameNode's order, on the caller's goroutine. It
	// stops at the first error from visit.
	List(ctx context.Context, dir string, detail Detail, visit func(page []FileInfo) error) error

	// Locate sets Blocks in each element of files.
	Locate(ctx context.Context, files []FileInfo) error

	// Open returns a reader that verifies checksums and fails over to another replica. ctx also applies to the reads.
	Open(ctx context.Context, path string) (io.ReadCloser, error)

	// Create writes a new file in an existing directory, and returns its status once it is closed at its full length.
	// It never overwrites, retries without a failed DataNode, and tries to delete the partial file on failure.
	Create(ctx context.Context, path string, content *io.SectionReader, opts CreateOptions) (FileInfo, error)

	// Mkdirs creates a directory and its missing parents. No umask applies.
	Mkdirs(ctx context.Context, path string, perm fs.FileMode) error

	Chmod(ctx context.Context, path string, perm fs.FileMode) error

	// Chown sets the owner and group. An ordinary user may only give a path that
	// it owns to a group that it belongs to.
	Chown(ctx context.Context, path, owner, group string) error

	// GetACL returns the entries that the mode does not show. It returns none
	// where the file system has no ACLs.
	GetACL(ctx context.Context, path string) ([]ACLEntry, error)

	// SetACL replaces a path's ACL with entries from GetACL. The mask of an
	// access ACL is the mode's group bits, so call Chmod afterwards.
	SetACL(ctx context.Context, path string, entries []ACLEntry) error

	// HasQuota reports whether any quota is set on the directory itself.
	HasQuota(ctx context.Context, dir string) (bool, error)

	// DisableErasureCoding makes new files below dir replicated.
	DisableErasureCoding(ctx context.Context, dir string) error

	// Touch sets a file's access time to now and keeps its modification time.
	Touch(ctx context.Context, path string) error

	// Rename fails with fs.ErrExist if anything is at the target.
	Rename(ctx context.Context, from, to string) error

	// Remove deletes a file or a tree. A missing path is not an error.
	Remove(ctx context.Context, path string) error

	// RemoveEntry deletes a file or an empty directory, and fails for a directory that has children. A missing path is
	// not an error.
	RemoveEntry(ctx context.Context, path string) error

	Close() error
}

// ACLEntry is one entry of an access control list.
type ACLEntry struct {
	Default bool // inherited by new children
	Type    ACLType
	Name    string      // empty for the owner, the owning group, the mask and others
	Perm    fs.FileMode // 0 to 7
}

// ACLType is the kind of principal to which an ACLEntry applies.
type ACLType int

// The values are those of AclEntryTypeProto.
const (
	ACLUser ACLType = iota
	ACLGroup
	ACLMask
	ACLOther
)

// Detail selects whether a listing includes block locations.
type Detail bool

// The values of Detail.
const (
	StatusOnly Detail = false
	WithBlocks Detail = true
)

// FileInfo is the status of a file or directory.
type FileInfo struct {
	Path         string
	IsDir        bool
	Size         int64
	BlockSize    int64
	Replication  int
	Modified     time.Time // in milliseconds, the precision at which nodes compare it
	Accessed     time.Time
	Owner, Group string
	Perm         fs.FileMode
	ErasureCoded bool
	Encrypted    bool    // in an encryption zone
	Blocks       []Block // only from Locate or a listing WithBlocks
}

// Block is the location of a byte range of a file.
type Block struct {
	Offset, Length int64
	Replicas       []Replica // in the NameNode's order
}

// Replica is a DataNode that holds a block.
type Replica struct {
	Host    string // as Java's BlockLocation.getHosts returns it
	Address string // as getNames returns it
	Rack    string // as in /default-rack
}

// CreateOptions describe a new file. A zero field selects the cluster's default.
type CreateOptions struct {
	Perm        fs.FileMode // required; no umask applies
	Replication int         // capped at the cluster's maximum
	BlockSize   int64
}
