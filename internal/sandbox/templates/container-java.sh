#!/bin/bash
# The class data archive applies only to a classpath that starts with Hadoop's jars.
# In the default classpath, two directories with no classes precede them.
dirs="$PWD:{{.ConfDir}}" jars='{{.Jars}}'
if [[ $CLASSPATH == "$dirs:$jars:"* ]]; then
	CLASSPATH=$jars:$dirs:${CLASSPATH#"$dirs:$jars:"}
fi
CLASSPATH='{{.Overlays}}':$CLASSPATH
exec {{.Java}} {{.Flags}} -Djava.net.preferIPv4Stack=true "$@"
