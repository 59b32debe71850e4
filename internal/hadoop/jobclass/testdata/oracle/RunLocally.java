import java.io.File;
import java.net.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.*;

/** Runs jobs in Hadoop's local runner. Arguments: pairs of job.xml and jar. Prints each job.xml with its outcome. */
public class RunLocally {
  public static void main(String[] args) throws Exception {
    for (int i = 0; i < args.length; i += 2) {
      URL[] jar = {new File(args[i + 1]).toURI().toURL()};
      Thread.currentThread().setContextClassLoader(new URLClassLoader(jar, RunLocally.class.getClassLoader()));
      System.out.println(args[i] + " " + runJob(args[i]));
    }
    System.exit(0);
  }

  static String runJob(String file) {
    try {
      JobConf job = new JobConf(new Path(file));
      RunningJob running = new JobClient(job).submitJob(job);
      for (long deadline = System.currentTimeMillis() + 30000; !running.isComplete(); Thread.sleep(5)) {
        if (System.currentTimeMillis() > deadline) return "hung";
      }
      return running.isSuccessful() ? "succeeded" : "failed";
    } catch (Exception | LinkageError e) {
      return "failed " + e.toString().replace('\n', ' ');
    }
  }
}
