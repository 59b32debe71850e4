// Package contract holds the tests that every hadoop.FileSystem and every
// hadoop.Scheduler must pass. Each runs against a real cluster of each kind,
// and against package fake, which is all that -short runs.
package contract
