import java.io.IOException;
import java.net.URL;
import java.util.Collections;
import java.util.Scanner;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;

/** Reports the classpath position of each which.txt as a counter, or throws if probe.fail is set. */
public class Probe extends Mapper<Object, Object, Object, Object> {
  @Override
  public void run(Context context) throws IOException, InterruptedException {
    if (context.getConfiguration().getBoolean("probe.fail", false)) {
      System.err.println("about to fail");
      throw new IOException("the probe was told to fail");
    }
    context.write(new LongWritable(), new Text()); // a reduce with no input counts as done at once
    int place = 0;
    for (URL which : Collections.list(getClass().getClassLoader().getResources("which.txt"))) {
      try (Scanner text = new Scanner(which.openStream())) {
        context.getCounter("classpath", text.next()).setValue(++place);
      }
    }
  }

  /** Fails once the map has finished. */
  public static class Failing extends Reducer<Object, Object, Object, Object> {
    @Override
    public void run(Context context) throws IOException {
      throw new IOException("the reduce was told to fail");
    }
  }

  /** Blocks the job between its sort and its reduce until the file probe.gate exists. */
  public static class Gate extends Reducer<Object, Object, Object, Object> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      Path gate = new Path(context.getConfiguration().get("probe.gate"));
      for (int tries = 0; tries < 3000 && !gate.getFileSystem(context.getConfiguration()).exists(gate); tries++) {
        context.progress();
        Thread.sleep(100);
      }
    }
  }
}
