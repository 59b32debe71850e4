import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.*;

/** A mapper that does what each line of its input says, and a driver that runs it. */
public class Probe extends MapReduceBase implements Mapper<LongWritable, Text, Text, Text> {
  private JobConf job;

  @Override
  public void configure(JobConf job) {
    this.job = job;
  }

  @Override
  public void map(LongWritable offset, Text line, OutputCollector<Text, Text> out, Reporter reporter)
      throws IOException {
    reporter.incrCounter("probe (a.b)", "lines", 1);
    try {
      switch (line.toString()) {
        case "greet":
          Object greeting = Class.forName("Greeting").getMethod("text").invoke(null);
          byte[] linked = Files.readAllBytes(new File(job.get("probe.link")).toPath());
          out.collect(new Text((String) greeting), new Text(linked));
          break;
        case "fail":
          System.err.println(new String(new char[10000]).replace('\0', '-') + "last words");
          throw new IllegalStateException("told to fail");
        case "wait":
          Thread.sleep(300000);
          break;
        default:
      }
    } catch (ReflectiveOperationException | InterruptedException e) {
      throw new IOException(e);
    }
  }

  public static void main(String[] args) throws IOException {
    JobConf job = new JobConf(Probe.class);
    job.setJobName("child");
    job.setMapperClass(Probe.class);
    job.setNumMapTasks(1);
    job.setNumReduceTasks(0);
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new org.apache.hadoop.fs.Path(args[1]));
    JobClient.runJob(job);
  }
}
