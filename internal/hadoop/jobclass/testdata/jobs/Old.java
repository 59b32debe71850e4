package jobs;

import java.io.*;
import java.util.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;

/** Classes of the old API. */
public class Old {
  public void main(String[] args) {}

  public static class Words extends MapReduceBase implements Mapper<LongWritable, Text, Text, IntWritable> {
    public void map(LongWritable offset, Text line, OutputCollector<Text, IntWritable> out, Reporter reporter) throws IOException {
      for (String word : line.toString().split(" ")) {
        reporter.getCounter("test", "words").increment(1);
        out.collect(new Text(word), new IntWritable(1));
      }
    }
  }

  public static class Sum extends MapReduceBase implements Reducer<Text, IntWritable, Text, IntWritable> {
    public void reduce(Text word, Iterator<IntWritable> counts, OutputCollector<Text, IntWritable> out, Reporter reporter) throws IOException {
      int sum = 0;
      while (counts.hasNext()) sum += counts.next().get();
      out.collect(word, new IntWritable(sum));
    }
  }

  public static class Unsplittable extends TextInputFormat {
    @Override
    protected boolean isSplitable(org.apache.hadoop.fs.FileSystem fs, Path file) { return false; }
  }

  public static class LargeMinSplit extends TextInputFormat {
    public LargeMinSplit() { setMinSplitSize(1 << 20); }
  }

  public static class Reconfigured extends TextInputFormat {
    @Override
    public void configure(JobConf job) {
      job.setLong("mapred.min.split.size", 1 << 20);
      super.configure(job);
    }
  }

  public static class NullOutput<K, V> implements OutputFormat<K, V> {
    public void checkOutputSpecs(org.apache.hadoop.fs.FileSystem fs, JobConf job) {}

    public RecordWriter<K, V> getRecordWriter(org.apache.hadoop.fs.FileSystem fs, JobConf job, String name, org.apache.hadoop.util.Progressable progress) {
      return new org.apache.hadoop.mapred.lib.NullOutputFormat<K, V>().getRecordWriter(fs, job, name, progress);
    }
  }

  public static class Driver {
    public static void main(String[] args) throws Exception {
      new org.apache.hadoop.mapreduce.Job().getCounters().findCounter("test", "words").getValue();
    }
  }

  public static class InheritedMain extends New {}
}
