package launcher

import (
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
)

// exceptionLine matches the first line of a Java stack trace, or of a cause in one.
var exceptionLine = regexp.MustCompile(`(?m)^(?:Exception in thread "[^"]*" |Caused by: )?((?:[\w$]+\.)+[\w$]*(?:Exception|Error)\b.*)$`)

// findRootCause returns the root cause of the last exception in r.Output, or else its last line.
func (r DriverResult) findRootCause() string {
	const maxRunes = 500
	output := strings.TrimSpace(r.Output)
	line := []rune(output[strings.LastIndexByte(output, '\n')+1:])
	if thrown := exceptionLine.FindAllStringSubmatch(output, -1); thrown != nil {
		line = []rune(thrown[len(thrown)-1][1])
	}
	return strings.TrimSpace(string(line[:min(len(line), maxRunes)]))
}

// failureRules map a root cause to an error code and a hint. The first match applies.
var failureRules = []struct {
	cause *regexp.Regexp
	code  fault.Code // for a splitter
	hint  string
}{
	{regexp.MustCompile(`OutOfMemoryError`), fault.SplitsFailed,
		"raise " + memoryKey + ", two thirds of which are this code's heap, or set -Xmx in " + javaOptsKey},
	{regexp.MustCompile(`(?i)FileNotFoundException.*(\(No such file|file:)|NoSuchFileException|does not exist: file:|Cannot run program`), fault.SplitsFailed,
		"this code runs on a cluster node, which has none of the sender's files or programs: list the file in tmpfiles and open it by its bare name"},
	{regexp.MustCompile(`(?i)GSSException|kerberos|keytab|LoginException|credentials|cannot authenticate|SaslException`), fault.SplitsFailed,
		"this code runs on a cluster node, with tokens for this cluster's HDFS and scheduler only: it has no Kerberos ticket, keytab or credentials for other services"},
	{regexp.MustCompile(`ClassNotFoundException|NoClassDefFoundError`), fault.ClassNotFound,
		"add the jar that holds the class to tmpjars: the sender's HADOOP_CLASSPATH does not reach the cluster"},
	{regexp.MustCompile(`UnsupportedClassVersionError`), fault.JavaVersion, "compile for the cluster's version of Java"},
	{regexp.MustCompile(`IncompatibleClassChangeError|NoSuchMethodError`), fault.IncompatibleJar,
		"compile against the cluster's version of Hadoop and its libraries"},
	{regexp.MustCompile(`ConnectException|UnknownHostException`), fault.SplitsFailed,
		"this code runs on a cluster node: localhost is that node, and other hosts must be reachable from it"},
	{regexp.MustCompile(`InvalidInputException|Input path does not exist|matches 0 files`), fault.InputNotFound, "check the input path, which is one in HDFS"},
	{regexp.MustCompile(`FileAlreadyExistsException`), fault.OutputExists, "remove the output or choose another"},
	{regexp.MustCompile(`AccessControlException`), fault.PermissionDenied, "give the drop's Hadoop user access to the path"},
}

func classifyCause(cause string) (code fault.Code, hint string) {
	for _, rule := range failureRules {
		if rule.cause.MatchString(cause) {
			return rule.code, rule.hint
		}
	}
	return fault.SplitsFailed, ""
}

// GetError returns the driver's failure, with a hint if it lacked a resource of the sender's machine. It returns nil
// if the driver exited with 0.
func (r DriverResult) GetError() *fault.Error {
	switch {
	case !r.Exited:
		return fault.New(fault.DriverFailed, "the driver's task ended before the driver did")
	case r.ExitCode == 0:
		return nil
	}
	cause := r.findRootCause()
	if cause == "" {
		return fault.New(fault.DriverFailed, "the driver exited with code %d and printed nothing", r.ExitCode)
	}
	_, hint := classifyCause(cause)
	return fault.New(fault.DriverFailed, "the driver exited with code %d: %s", r.ExitCode, cause).WithHint("%s", hint)
}

func (r DriverResult) newSplitterFault() *fault.Error {
	cause := r.findRootCause()
	code, hint := classifyCause(cause)
	return fault.New(code, "the job's input or output format failed with code %d: %s", r.ExitCode, cause).WithHint("%s", hint)
}
