package org.apache.hadoop.streaming;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.Map;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;

/** Prints a task's arguments for "words COMMAND", and StreamJob's properties for "job ARGUMENTS". Fields are tab-separated. */
public class Oracle extends StreamJob {
  public static void main(String[] args) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = in.readLine()) != null; System.out.println()) {
      String[] fields = line.split("\t", -1);
      if (fields[0].equals("words")) {
        System.out.print(String.join("\t", PipeMapRed.splitArgs(fields[1])));
        continue;
      }
      for (Map.Entry<String, String> property : new Oracle().configure(Arrays.copyOfRange(fields, 1, fields.length))) {
        if (property.getKey().matches("stream\\..*|.*\\.class|.*\\.reduces|mapred.reduce.tasks")) {
          System.out.print(property.getKey() + "\t" + property.getValue() + "\t");
        }
      }
    }
  }

  private JobConf configure(String[] args) throws Exception {
    setConf(new Configuration());
    argv_ = new GenericOptionsParser(getConf(), args).getRemainingArgs();
    init();
    preProcessArgs();
    parseArgv();
    postProcessArgs();
    setJobConf();
    return jobConf_;
  }

  @Override
  protected String packageJobJar() { return null; }
}
