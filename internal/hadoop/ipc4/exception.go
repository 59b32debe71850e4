package ipc4

import (
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
)

// wrapperPattern matches exceptions that only wrap another one in their message, and captures the wrapped class.
var wrapperPattern = regexp.MustCompile(
	`^(?:(?:java\.io\.IOException|java\.lang\.RuntimeException|org\.apache\.hadoop\.ipc\.RemoteException): )+` +
		`((?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error))\b`)

// retryablePattern matches the generic IOExceptions of transient failures: no space on the DataNodes, or a
// JobTracker that cannot reach HDFS.
var retryablePattern = regexp.MustCompile(`could only be replicated to \d+ nodes|failed on (?:connection|socket timeout|local) exception|` +
	`^IOException: (?:Could not obtain block|All datanodes .* are bad)|^(?:Connect|SocketTimeout|NoRouteToHost)Exception`)

// classifyException converts a remote exception into an error that is classified by its wrapped cause.
func classifyException(class, trace string) error {
	if indexes := wrapperPattern.FindStringSubmatchIndex(trace); indexes != nil {
		class, trace = trace[indexes[2]:indexes[3]], trace[indexes[2]:]
	}
	for strings.HasPrefix(trace, class+": "+class+": ") {
		trace = trace[len(class)+2:]
	}
	err := &hadoop.RemoteError{Class: class, Trace: trace}
	if retryablePattern.MatchString(err.Error()) {
		return hadoop.Unavailable(err)
	}
	return err
}
