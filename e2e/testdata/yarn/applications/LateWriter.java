package applications;

import java.util.Collections;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.FinalApplicationStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.Records;

/** A YARN application that is not a MapReduce job and has no tags, like Spark's. */
public class LateWriter {
  /** Frees the shared cluster after a failed test. */
  static final int TIMEOUT_MILLIS = 480_000;

  /** Arguments: JAVA_COMMAND, then a DIRECTORY for each application. It does not wait for them. */
  public static void main(String[] args) throws Exception {
    try (YarnClient client = YarnClient.createYarnClient()) {
      client.init(new YarnConfiguration());
      client.start();
      for (int i = 1; i < args.length; i++) {
        ContainerLaunchContext container = Records.newRecord(ContainerLaunchContext.class);
        container.setEnvironment(Collections.singletonMap("HADOOP_USER_NAME", UserGroupInformation.getCurrentUser().getUserName()));
        container.setCommands(Collections.singletonList(args[0] + " applications.LateWriterMaster " + args[i] + " ><LOG_DIR>/stderr 2>&1"));
        ApplicationSubmissionContext context = client.createApplication().getApplicationSubmissionContext();
        context.setApplicationName("late writer");
        context.setApplicationType("LATE_WRITER");
        context.setMaxAppAttempts(1);
        context.setResource(Resource.newInstance(256, 1));
        context.setAMContainerSpec(container);
        client.submitApplication(context);
      }
    }
    if (new Configuration().getBoolean("stay.alive", false)) {
      Thread.sleep(TIMEOUT_MILLIS);
    }
  }
}

/** Creates DIRECTORY/started and waits for DIRECTORY/continue. Then it fails if DIRECTORY/fail exists, and else creates DIRECTORY/output. */
class LateWriterMaster {
  public static void main(String[] args) throws Exception {
    Configuration conf = new YarnConfiguration();
    FileSystem fs = FileSystem.get(conf);
    try (AMRMClient<?> client = AMRMClient.createAMRMClient()) {
      client.init(conf);
      client.start();
      client.registerApplicationMaster("localhost", 0, "");
      fs.create(new Path(args[0], "started")).close();
      for (int i = 0; i < LateWriter.TIMEOUT_MILLIS / 200 && !fs.exists(new Path(args[0], "continue")); i++) {
        Thread.sleep(200);
      }
      if (fs.exists(new Path(args[0], "fail"))) {
        client.unregisterApplicationMaster(FinalApplicationStatus.FAILED, "the file fail exists", "");
      } else {
        fs.create(new Path(args[0], "output")).close();
        client.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
      }
    }
  }
}
