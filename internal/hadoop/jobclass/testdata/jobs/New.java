package jobs;

import java.io.*;
import java.util.*;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.lib.output.*;

/** Valid and invalid classes of the new API. */
public class New {
  public static void main(String[] args) throws Exception {
    System.out.println(args.length);
  }

  public static class Words extends Mapper<LongWritable, Text, Text, IntWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      for (String word : line.toString().split(" ")) {
        recordWord(word, context);
        context.write(new Text(word), new IntWritable(1));
      }
    }

    void recordWord(String word, Context context) {}
  }

  public static class Sum extends Reducer<Text, IntWritable, Text, LongWritable> {
    @Override
    protected void reduce(Text word, Iterable<IntWritable> counts, Context context) throws IOException, InterruptedException {
      long sum = 0;
      for (IntWritable count : counts) sum += count.get();
      context.write(word, new LongWritable(sum));
    }
  }

  /** Its type parameters are in a different order from Mapper's. */
  public abstract static class Lines<V extends Writable, K extends Object & Writable> extends Mapper<LongWritable, Text, K, V> {
    abstract K key(Text line);

    abstract V value();

    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(key(line), value());
    }
  }

  public abstract static class NullValued<K extends Object & Writable> extends Lines<NullWritable, K> {
    NullWritable value() { return NullWritable.get(); }
  }

  public static class Lengths extends NullValued<Length> {
    Length key(Text line) {
      Length length = new Length();
      length.set(line.getLength());
      return length;
    }
  }

  public static class Length extends IntWritable {}

  public static class UntypedOutput extends Mapper<Object, Text, Writable, Writable> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new IntWritable(1));
    }
  }

  /** The wrong value type is harmless, because it never reads a value. */
  public static class Distinct extends Reducer<Text, Text, Text, NullWritable> {
    @Override
    protected void reduce(Text word, Iterable<Text> ignored, Context context) throws IOException, InterruptedException {
      context.write(word, NullWritable.get());
    }
  }

  /** The wrong types are harmless, because it inherits the identity map method. */
  public static class InheritedIdentity extends Mapper<Text, Text, Text, IntWritable> {}

  public static class NoOutput extends Mapper<LongWritable, Text, String, Void> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) {}
  }

  public static class Pairs extends Mapper<Text, Text, Text, IntWritable> {
    @Override
    protected void map(Text key, Text value, Context context) throws IOException, InterruptedException {
      context.write(key, new IntWritable(1));
    }
  }

  public static class Strings extends Mapper<LongWritable, Text, String, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line.toString(), line);
    }
  }

  public static class Unsorted extends Mapper<LongWritable, Text, MapWritable, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(new MapWritable(), line);
    }
  }

  public class Inner extends Words {}

  public static class CountsAll extends Words {
    @Override
    void recordWord(String word, Context context) { incrementCounter(context); }
  }

  public static class CountsRare extends Words {
    @Override
    void recordWord(String word, Context context) {
      switch (word.length()) {
        case 97: case 98: case 99: incrementCounter(context); break;
        default:
      }
      for (char c : word.toCharArray()) {
        if (c != '#') continue;
        incrementCounter(context);
      }
    }
  }

  public static class CountsWithCatch extends Words {
    @Override
    void recordWord(String word, Context context) {
      try {
        incrementCounter(context);
      } catch (IncompatibleClassChangeError e) {
        return;
      }
    }
  }

  static void incrementCounter(Mapper<?, ?, ?, ?>.Context context) { context.getCounter("test", "words").increment(1); }

  public static class Plain extends TextInputFormat {}

  public static class Unsplittable extends Plain {
    @Override
    protected boolean isSplitable(JobContext job, Path file) { return false; }
  }

  public static class InheritedUnsplittable extends Unsplittable {}

  public static class Overloaded extends TextInputFormat {
    protected boolean isSplitable(org.apache.hadoop.fs.FileSystem fs, Path file) { return false; }
  }

  public static class ConditionalSplit extends TextInputFormat {
    @Override
    protected boolean isSplitable(JobContext job, Path file) { return file.getName().endsWith(".txt"); }
  }

  public static class Listing extends Unsplittable {
    @Override
    protected List<FileStatus> listStatus(JobContext job) throws IOException { return super.listStatus(job); }
  }

  public static class CustomReader extends FileInputFormat<LongWritable, Text> {
    @Override
    public RecordReader<LongWritable, Text> createRecordReader(InputSplit split, TaskAttemptContext task) {
      return new LineRecordReader() {
        @Override
        public void initialize(InputSplit split, TaskAttemptContext task) throws IOException {
          task.getConfiguration();
          super.initialize(split, task);
        }
      };
    }
  }

  public static class PlainOutput<K, V> extends TextOutputFormat<K, V> {}

  public static class Overwriting<K, V> extends TextOutputFormat<K, V> {
    @Override
    public void checkOutputSpecs(JobContext job) {}
  }

  public static class AcceptAll implements PathFilter {
    public boolean accept(Path file) { return true; }
  }
}
