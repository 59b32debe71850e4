package jobs;

import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URL;
import java.util.Collections;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Mapper;

/** Mappers that report a task's environment, fail or block. */
public class Maps {
  /** Emits each line with its offset. */
  public static class Echo extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new Text(offset.toString()));
    }
  }

  /** Emits each line with the number of lines before it in its split. */
  public static class Numbered extends Mapper<Object, Text, Text, Text> {
    private int lineCount;

    @Override
    protected void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new Text("line " + lineCount++));
    }
  }

  /** Evaluates each line as a query: "conf NAME", "file PATH", "class NAME" or "resources NAME". */
  public static class Probe extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      String[] query = line.toString().split(" ", 2);
      context.write(line, new Text(evaluateQuery(query[0], query[1], context.getConfiguration())));
    }

    private static String evaluateQuery(String kind, String name, Configuration conf) throws IOException {
      switch (kind) {
        case "conf":
          return String.valueOf(conf.get(name));
        case "file":
          return readFirstLine(new FileInputStream(name));
        case "class":
          try {
            return conf.getClassByName(name).getConstructor().newInstance().toString();
          } catch (ReflectiveOperationException e) {
            throw new IOException(e);
          }
        default:
          StringBuilder firstLines = new StringBuilder();
          for (URL url : Collections.list(conf.getClassLoader().getResources(name))) {
            firstLines.append(readFirstLine(url.openStream()));
          }
          return firstLines.toString();
      }
    }

    private static String readFirstLine(InputStream in) throws IOException {
      try (BufferedReader reader = new BufferedReader(new InputStreamReader(in, "UTF-8"))) {
        return reader.readLine();
      }
    }
  }

  /** Prints the property db.password to stderr, and fails. */
  public static class Failing extends Echo {
    @Override
    protected void setup(Context context) throws IOException {
      System.err.println("about to fail with " + context.getConfiguration().get("db.password"));
      throw new IOException("could not set up", new IllegalStateException("the database is locked"));
    }
  }

  /** Blocks until the HDFS path in the property unblock_file exists. */
  public static class Blocking extends Echo {
    @Override
    protected void setup(Context context) throws IOException, InterruptedException {
      Path unblockFile = new Path(context.getConfiguration().get("unblock_file", "/never"));
      while (!unblockFile.getFileSystem(context.getConfiguration()).exists(unblockFile)) {
        context.progress();
        Thread.sleep(200);
      }
    }
  }
}
