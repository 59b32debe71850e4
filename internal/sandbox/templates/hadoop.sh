#!/bin/bash
# Hadoop {{.Version}}'s own client, set up for this sandbox.
# It honours HADOOP_CLASSPATH, HADOOP_CLIENT_OPTS and HADOOP_USER_NAME.
{{- if .Krb5Conf}}
export KRB5KEYTAB={{.Dir}}/keytabs/${HADOOP_USER_NAME:-"{{.User}}"}.keytab
export KRB5PRINCIPAL=$(<"${KRB5KEYTAB%.keytab}.principal")
HADOOP_CLIENT_OPTS="-Djava.security.krb5.conf={{.Krb5Conf}} $HADOOP_CLIENT_OPTS"
{{- end}}
classpath='{{.Classpath}}'${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}
case $1 in
'') echo "usage: $0 fs|jar|job|dfsadmin|haadmin|rmadmin|classpath|version|CLASS [ARGUMENTS]" >&2; exit 2 ;;
classpath) echo "$classpath"; exit ;;
fs) class=org.apache.hadoop.fs.FsShell ;;
jar) class=org.apache.hadoop.util.RunJar ;;
job) class=org.apache.hadoop.mapred.JobClient ;;
dfsadmin) class=org.apache.hadoop.hdfs.tools.DFSAdmin ;;
haadmin) class=org.apache.hadoop.hdfs.tools.DFSHAAdmin ;;
rmadmin) class=org.apache.hadoop.yarn.client.cli.RMAdminCLI ;;
version) class=org.apache.hadoop.util.VersionInfo ;;
*) class=$1 ;;
esac
shift
exec '{{.JavaHome}}/bin/java' -Djava.net.preferIPv4Stack=true $HADOOP_CLIENT_OPTS -cp "$classpath" "$class" "$@"
