package jobdrop;

import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.split.JobSplitWriter;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * The part of a submission that runs the user's code: the output check and the splits.
 *
 * <p>It calls Job and never JobContext, which is a class in Hadoop 1 and an interface since.
 */
public final class Splitter {
  public static void main(String[] args) throws Exception {
    Job job = new Job(new JobConf());
    JobConf conf = (JobConf) job.getConfiguration();
    for (Token<?> token : UserGroupInformation.getCurrentUser().getTokens()) {
      conf.getCredentials().addToken(token.getService(), token);
    }
    for (String kind : new String[] {"files", "archives"}) {
      if (conf.get("tmp" + kind) != null) {
        conf.set("mapred.cache." + kind, conf.get("tmp" + kind));
      }
    }
    Path dir = new Path(args[0]);
    FileSystem fs = dir.getFileSystem(conf);
    conf.set("mapreduce.job.dir", fs.makeQualified(dir).toString());
    Map<String, String> before = new HashMap<>();
    for (Map.Entry<String, String> property : conf) {
      before.put(property.getKey(), property.getValue());
    }

    if (conf.getNumReduceTasks() == 0 ? conf.getUseNewMapper() : conf.getUseNewReducer()) {
      ReflectionUtils.newInstance(job.getOutputFormatClass(), conf).checkOutputSpecs(job);
    } else {
      conf.getOutputFormat().checkOutputSpecs(fs, conf);
    }
    int count = conf.getUseNewMapper() ? writeNewApiSplits(job, conf, dir) : writeOldApiSplits(conf, dir);

    try (Writer out = new OutputStreamWriter(dir.getFileSystem(conf).create(new Path(dir, "splits")), StandardCharsets.UTF_8)) {
      out.write(Integer.toString(count));
      for (Map.Entry<String, String> property : conf) {
        if (!property.getValue().equals(before.get(property.getKey()))) {
          out.write("\0" + property.getKey() + "\0" + property.getValue());
        }
      }
    }
    System.exit(0); // also ends any threads that the input format started
  }

  private static int writeNewApiSplits(Job job, JobConf conf, Path dir) throws Exception {
    List<InputSplit> splits = new ArrayList<>(ReflectionUtils.newInstance(job.getInputFormatClass(), conf).getSplits(job));
    Collections.sort(splits, new LongestFirst());
    JobSplitWriter.createSplitFiles(dir, conf, dir.getFileSystem(conf), splits);
    return splits.size();
  }

  private static int writeOldApiSplits(JobConf conf, Path dir) throws IOException {
    org.apache.hadoop.mapred.InputSplit[] splits = conf.getInputFormat().getSplits(conf, conf.getNumMapTasks());
    Arrays.sort(splits, new LongestFirst());
    JobSplitWriter.createSplitFiles(dir, conf, dir.getFileSystem(conf), splits);
    return splits.length;
  }

  private static final class LongestFirst implements Comparator<Object> {
    @Override
    public int compare(Object a, Object b) {
      return Long.compare(getLength(b), getLength(a));
    }

    private static long getLength(Object split) {
      try {
        return split instanceof InputSplit
            ? ((InputSplit) split).getLength()
            : ((org.apache.hadoop.mapred.InputSplit) split).getLength();
      } catch (IOException | InterruptedException e) {
        throw new IllegalStateException("a split has no length", e);
      }
    }
  }
}
