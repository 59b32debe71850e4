import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.security.UserGroupInformation;

/** A driver that does not implement Tool. It and its job's task both print their environment. */
public class PlainDriver {
  static String surroundings(Configuration conf) throws IOException {
    return String.join(" ", Library.name(), Nested.name(),
        Files.readAllLines(Paths.get("note.txt")).get(0), Files.readAllLines(Paths.get("bundle/packed")).get(0),
        conf.get("greeting"), UserGroupInformation.getCurrentUser().getShortUserName(),
        conf.get("jobdrop.run.parent"), conf.get("jobdrop.run.token", "-"), conf.get("jobdrop.launcher.dir", "-"));
  }

  public static class Report extends Mapper<Object, Text, Text, Text> {
    @Override
    protected void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new Text(surroundings(context.getConfiguration())));
    }
  }

  public static void main(String[] args) throws Exception {
    System.out.println("driver: " + surroundings(new Configuration()) + " " + Arrays.asList(args).subList(2, args.length));
    Job job = new Job();
    job.setJarByClass(PlainDriver.class);
    job.setMapperClass(Report.class);
    job.setNumReduceTasks(0);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 7 : 1);
  }
}
