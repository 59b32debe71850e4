package submitter

import (
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

var (
	// shellTextKey matches the properties that Hadoop defines as text for a launch script: JVM options and environments.
	shellTextKey = regexp.MustCompile(`^(mapred|mapreduce|yarn\.app)\..*([.-]opts|\.env(\.\w+)?|\.profile\.(\w+\.)?params)$`)

	// shellWordKey matches the properties that Hadoop writes into a command as one unquoted word.
	shellWordKey = regexp.MustCompile(`^(mapreduce\.(map|reduce)\.log\.level|yarn\.app\.mapreduce\.am\.log\.level|mapreduce\.job\.log4j-properties-file)$`)

	shellSyntax = regexp.MustCompile("[\\s$`\"'\\\\;&|<>(){}*?\\[]")
)

// CheckLaunchScriptText refuses data that a launch script would interpret: a bundle's
// name that a variable has put into JVM options or an environment, and shell syntax in a
// property that is one word. Shell syntax that a job writes into its options is intended.
func CheckLaunchScriptText(c *conf.Conf, bundleName string) *fault.Error {
	isNameUnsafe := shellSyntax.MatchString(bundleName)
	for key := range c.All() {
		if isNameUnsafe && shellTextKey.MatchString(key) && strings.Contains(c.Get(key), bundleName) {
			return fault.New(fault.Unsupported, "%s has the bundle's name %s, which the task's launch script would interpret", key, quoteName(bundleName)).
				WithHint("rename the bundle, or remove ${jobdrop.name} from %s", key)
		}
		if strings.Contains(key, ".log") && shellWordKey.MatchString(key) && shellSyntax.MatchString(c.Get(key)) {
			return fault.New(fault.BadDescriptor, "%s is %q, which the task's launch script would interpret", key, c.Get(key)).
				WithHint("give one word without shell syntax")
		}
	}
	return nil
}
