// Package bundle implements the users' file formats: the descriptor, which requests a job, and the receipt, which
// reports its state.
//
// A descriptor is a flat set of Hadoop properties in TOML, .properties or Hadoop's XML. ParseDescriptor keeps the
// properties that a job may set, and Resolve merges them over the cluster's and the drop's settings.
package bundle

import (
	"time"

	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

// ResolveOptions has every input of Resolve other than the descriptor.
type ResolveOptions struct {
	Name           string    // the bundle name
	LogicalTime    time.Time // in the time zone of jobdrop.date
	User, Queue    string    // the drop's; if User is "", the user that the descriptor names is not checked
	Site, DropConf *conf.Conf

	// OwnsFS reports whether an authority names the cluster's file system. While it
	// is nil, cluster paths are provisional: unchecked, and possibly unexpanded.
	OwnsFS func(authority string) bool
}

// Job is a resolved descriptor.
type Job struct {
	File string

	// Conf is the cluster's settings without its secrets, overridden by the drop's and then the descriptor's.
	// It has no short keys, and none of the properties that the fields below represent.
	Conf *conf.Conf

	Jar                            *Ref
	Tmpjars, Tmpfiles, Tmparchives []Ref
	Classes                        []string

	// From the short keys only. Hadoop's own class properties determine the API, and stay in Conf.
	Mapper, Combiner, Reducer, Partitioner, InputFormat, OutputFormat string

	Inputs []Ref
	Output string // an HDFS path without scheme, possibly relative to the user's home; "" if unset

	MapCommand, CombineCommand, ReduceCommand string

	Main    string
	Args    []string
	HasArgs bool // args is set, possibly to an empty list

	Fetch           FetchMode
	ReplaceOutput   bool
	AllowEmptyInput bool          // run even if an input directory has no files
	AllowFailedJobs bool          // a driver may succeed although one of its earlier jobs failed
	Timeout         time.Duration // 0 for none
	ID              string
}

// FetchMode specifies how the output is downloaded to the drop directory.
type FetchMode int

// The values of fetch_output: false, true and "text".
const (
	FetchNone FetchMode = iota
	FetchDirectory
	FetchText
)

// Ref is a file that a descriptor names.
type Ref struct {
	Key      string // as written in the descriptor, for messages
	Location LocationKind
	Path     string
	Link     string // the name after #, if any
	Pattern  bool   // Path has glob characters
	Origin   string // for ByBaseName, the sender's full path, with slashes
}

// LocationKind specifies how the Path of a Ref is resolved.
type LocationKind int

const (
	// InBundle is a clean, relative slash path that cannot leave the bundle.
	InBundle LocationKind = iota
	// ByBaseName is the base name of a path on the sender's machine.
	ByBaseName
	// OnCluster is an HDFS path without scheme, possibly relative to the user's home.
	OnCluster
)
