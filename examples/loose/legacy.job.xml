<?xml version="1.0" encoding="UTF-8"?>
<!-- A descriptor in Hadoop's own syntax and names. It needs no jar: its classes are Hadoop's. -->
<configuration>
  <property><name>mapred.mapper.class</name><value>org.apache.hadoop.mapred.lib.TokenCountMapper</value></property>
  <property><name>mapred.reducer.class</name><value>org.apache.hadoop.mapred.lib.LongSumReducer</value></property>
  <property><name>mapred.output.key.class</name><value>org.apache.hadoop.io.Text</value></property>
  <property><name>mapred.output.value.class</name><value>org.apache.hadoop.io.LongWritable</value></property>
  <property><name>mapred.input.dir</name><value>/tmp/${user.name}/logs</value></property>
  <property><name>mapred.output.dir</name><value>/tmp/${user.name}/legacy/${jobdrop.date}-${jobdrop.time}</value></property>
</configuration>
