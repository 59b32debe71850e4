package jobs;

import java.io.IOException;
import java.io.OutputStream;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Programs that leave particular files in an output directory. */
public class Outputs {
  /** Arguments: OUTPUT CONTENT NAME... It writes CONTENT to each NAME, compressed if CONTENT is "gzip". */
  public static class WriteFiles {
    public static void main(String[] args) throws IOException {
      FileSystem fs = FileSystem.get(new Configuration());
      for (int i = 2; i < args.length; i++) {
        OutputStream file = fs.create(new Path(args[0], args[i]));
        try (OutputStream out = args[1].equals("gzip") ? new GZIPOutputStream(file) : file) {
          out.write(args[1].getBytes("UTF-8"));
        }
      }
    }
  }

  /** Fails on the line "fail", once another task has committed its part file and the file that the property unblock_file names exists. */
  public static class FailAfterCommit extends Maps.Echo {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      if (!line.toString().equals("fail")) {
        super.map(offset, line, context);
        return;
      }
      Path part = new Path(FileOutputFormat.getOutputPath(context), "part-m-00000");
      FileSystem fs = part.getFileSystem(context.getConfiguration());
      while (!fs.exists(part) || !fs.exists(new Path(context.getConfiguration().get("unblock_file")))) {
        context.progress();
        Thread.sleep(100);
      }
      throw new IOException("malformed record");
    }
  }
}
