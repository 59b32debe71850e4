package jobs;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.security.UserGroupInformation;

/** Driver programs that use only Hadoop's client API. */
@SuppressWarnings("deprecation")
public class Drivers {
  static Job createJob(Configuration conf, String mapper, String input, String output) throws Exception {
    Job job = new Job(conf, "a driver's job");
    job.setMapperClass(Class.forName(mapper).asSubclass(Mapper.class));
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    job.setNumReduceTasks(0);
    FileInputFormat.setInputPaths(job, input);
    FileOutputFormat.setOutputPath(job, new Path(output));
    return job;
  }

  /** Arguments: MAPPER INPUT OUTPUT [NAME VALUE]... */
  static Job createJob(String[] args) throws Exception {
    Configuration conf = new Configuration();
    for (int i = 3; i < args.length; i += 2) {
      conf.set(args[i], args[i + 1]);
    }
    return createJob(conf, args[0], args[1], args[2]);
  }

  /** Runs the job of its arguments, without Tool. With the property detach, it exits after the submit. */
  public static class Plain {
    public static void main(String[] args) throws Exception {
      Job job = createJob(args);
      job.setJarByClass(Drivers.class);
      System.out.println("starting " + args[0]);
      if (job.getConfiguration().getBoolean("detach", false)) {
        job.submit();
        System.exit(0);
      }
      System.exit(job.waitForCompletion(false) ? 0 : 3);
    }
  }

  /** Arguments: MAPPER, then INPUT_FORMAT INPUT OUTPUT for each job. It runs them through Hadoop's own client. */
  public static class Oracle {
    public static void main(String[] args) throws Exception {
      Configuration conf = new Configuration();
      conf.setInt("mapreduce.input.lineinputformat.linespermap", 2);
      conf.setInt("mapred.max.split.size", 6);
      List<Job> jobs = new ArrayList<>();
      for (int i = 1; i < args.length; i += 3) {
        Job job = createJob(conf, args[0], args[i + 1], args[i + 2]);
        job.setJarByClass(Drivers.class);
        job.setInputFormatClass(Class.forName(args[i]).asSubclass(InputFormat.class));
        job.submit();
        jobs.add(job);
      }
      for (Job job : jobs) {
        if (!job.waitForCompletion(false)) {
          System.exit(1);
        }
      }
    }
  }

  /** Arguments: INPUT, then a MAPPER for each job. It sets its own tags, ignores failed jobs and exits with 0. */
  public static class Sequence {
    public static void main(String[] args) throws Exception {
      Configuration conf = new Configuration();
      conf.set("mapreduce.job.tags", "nightly");
      conf.set("jobdrop.run.parent", "overwritten");
      conf.setInt("mapred.map.max.attempts", 1);
      for (int i = 1; i < args.length; i++) {
        Job job = createJob(conf, args[i], args[0], "output" + i);
        job.setJarByClass(Drivers.class);
        job.waitForCompletion(false);
        FileSystem.closeAll();
      }
    }
  }

  /** Prints the resources order.txt in classpath order. Then a new thread creates the file from-thread and runs Plain. */
  public static class Threaded {
    public static void main(String[] args) throws Exception {
      StringBuilder order = new StringBuilder();
      for (URL url : Collections.list(Threaded.class.getClassLoader().getResources("order.txt"))) {
        try (InputStream in = url.openStream()) {
          order.append((char) in.read());
        }
      }
      System.out.println("order=" + order + " user=" + UserGroupInformation.getCurrentUser().getShortUserName() + ".");
      FutureTask<Void> task = new FutureTask<>(() -> {
        FileSystem.get(new Configuration()).create(new Path(args[2] + "-from-thread")).close();
        Plain.main(args);
        return null;
      });
      new Thread(task).start();
      task.get();
    }
  }

  /** Sets the property splitter.user to the user who computes the splits. */
  public static class UserFormat extends TextInputFormat {
    @Override
    public List<InputSplit> getSplits(JobContext job) throws IOException {
      job.getConfiguration().set("splitter.user", UserGroupInformation.getCurrentUser().getShortUserName());
      return super.getSplits(job);
    }
  }

  /** Exits with 0, and submits and writes nothing. */
  public static class NoOp {
    public static void main(String[] args) {}
  }

  /** Opens a local file that exists only on the sender's machine. */
  public static class MissingLocalFile {
    public static void main(String[] args) throws Exception {
      new FileInputStream("/home/sender/settings.ini").close();
    }
  }

  /** Prints the configuration of the job of its arguments, as a web application would drop it. */
  public static class WebApplication {
    public static void main(String[] args) throws Exception {
      createJob(args).getConfiguration().writeXml(System.out);
    }
  }
}
