package fake

import (
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// Permission bits, as they are for "other".
const (
	readAccess    fs.FileMode = 0o4
	writeAccess   fs.FileMode = 0o2
	executeAccess fs.FileMode = 0o1
)

// inode is a file or a directory. Every function in this file requires Cluster.mu.
type inode struct {
	info     hadoop.FileInfo // without Path and Blocks
	content  []byte          // immutable
	children map[string]*inode
	acl      []hadoop.ACLEntry
	hasQuota bool
}

// nextMtime returns the current time in milliseconds, made strictly increasing so that a stopped clock still orders changes.
func (c *Cluster) nextMtime() time.Time {
	c.lastMtime = time.UnixMilli(max(time.Now().UnixMilli(), c.lastMtime.UnixMilli()+1))
	return c.lastMtime
}

func (c *Cluster) newInode(owner string, mode fs.FileMode) *inode {
	now := c.nextMtime()
	node := &inode{info: hadoop.FileInfo{IsDir: mode.IsDir(), Owner: owner, Group: "supergroup", Perm: mode &^ fs.ModeDir, Modified: now, Accessed: now}}
	if mode.IsDir() {
		node.children = map[string]*inode{}
	}
	return node
}

// setChild links child into parent under name, or unlinks name if child is nil.
func (c *Cluster) setChild(parent *inode, name string, child *inode) {
	parent.info.Modified = c.nextMtime()
	if child == nil {
		delete(parent.children, name)
	} else {
		parent.children[name] = child
	}
}

func (n *inode) getInfo(name string, detail hadoop.Detail) hadoop.FileInfo {
	info := n.info
	info.Path = name
	for offset := int64(0); detail == hadoop.WithBlocks && offset < info.Size; offset += info.BlockSize {
		info.Blocks = append(info.Blocks, hadoop.Block{
			Offset: offset, Length: min(info.BlockSize, info.Size-offset),
			Replicas: []hadoop.Replica{{Host: "localhost", Address: "127.0.0.1:9866", Rack: "/default-rack"}},
		})
	}
	return info
}

// checkAccess applies the owner's or others' bits: no user is a member of a group.
func (c *client) checkAccess(node *inode, name string, access fs.FileMode) error {
	granted := node.info.Perm
	if node.info.Owner == c.user {
		granted >>= 6
	}
	if c.user != Superuser && granted&access != access {
		return &fs.PathError{Op: "access", Path: name, Err: fs.ErrPermission}
	}
	return nil
}

// lookUp resolves name, and checks execute access to its ancestors and access to the inode itself.
func (c *client) lookUp(name string, access fs.FileMode) (*inode, error) {
	node := c.cluster.root
	for component := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' }) {
		if node.info.IsDir {
			if err := c.checkAccess(node, name, executeAccess); err != nil {
				return nil, err
			}
		}
		if node = node.children[component]; node == nil {
			return nil, &fs.PathError{Op: "lookup", Path: name, Err: fs.ErrNotExist}
		}
	}
	return node, c.checkAccess(node, name, access)
}

// lookUpParent returns the writable directory in which name can be created.
func (c *client) lookUpParent(name string) (*inode, error) {
	if _, err := c.lookUp(name, 0); err == nil {
		return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	parent, err := c.lookUp(path.Dir(name), 0)
	if err != nil {
		return nil, err
	} else if !parent.info.IsDir {
		return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrNotExist}
	}
	return parent, c.checkAccess(parent, name, writeAccess|executeAccess)
}

func (c *client) makeDirectories(name string, perm fs.FileMode) error {
	if node, err := c.lookUp(name, 0); err == nil && node.info.IsDir {
		return nil
	}
	if err := c.makeDirectories(path.Dir(name), perm); err != nil {
		return err
	}
	parent, err := c.lookUpParent(name)
	if err == nil {
		c.cluster.setChild(parent, path.Base(name), c.cluster.newInode(c.user, fs.ModeDir|perm))
	}
	return err
}

func (c *client) removeTree(name string) error {
	parent, err := c.lookUp(path.Dir(name), 0)
	if err != nil || parent.children[path.Base(name)] == nil {
		return ignoreNotExist(err)
	}
	if err := c.checkAccess(parent, name, writeAccess|executeAccess); err != nil {
		return err
	}
	c.cluster.setChild(parent, path.Base(name), nil)
	return nil
}
