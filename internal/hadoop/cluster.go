// Package hadoop defines the interfaces of a cluster: FileSystem and Scheduler. Its subpackages implement them.
package hadoop

import (
	"errors"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// Generation is Hadoop's major version. Only the subpackages of this package branch on it.
type Generation int

// The supported generations.
const (
	Hadoop1 Generation = 1
	Hadoop2 Generation = 2
	Hadoop3 Generation = 3
)

// Cluster is a connection to one cluster as one user.
type Cluster struct {
	FS         FileSystem
	Scheduler  Scheduler
	User       string
	Generation Generation
	Version    string     // empty if the cluster does not report it
	Site       *conf.Conf // the cluster's site configuration; read-only
}

// Close closes the connections of c.Scheduler and c.FS.
func (c *Cluster) Close() error { return errors.Join(c.Scheduler.Close(), c.FS.Close()) }
