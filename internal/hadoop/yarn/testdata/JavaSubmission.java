package org.apache.hadoop.mapreduce;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.YARNRunner;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.impl.pb.ApplicationSubmissionContextPBImpl;

/**
 * Takes each job file through Hadoop's own client up to the last step. The job stays
 * staged, and what would go to the ResourceManager goes to FILE.context.
 */
public class JavaSubmission {
  public static void main(String[] files) throws Exception {
    for (final String file : files) {
      Configuration settings = new Configuration();
      settings.addResource(new FileInputStream(file), "job");
      Job job = Job.getInstance(settings);
      final Configuration conf = job.getConfiguration();
      YARNRunner runner = new YARNRunner(conf) {
        @Override
        public JobStatus submitJob(JobID id, String dir, Credentials credentials) throws IOException {
          ApplicationSubmissionContextPBImpl context =
              (ApplicationSubmissionContextPBImpl) createApplicationSubmissionContext(conf, dir, credentials);
          Files.write(new File(file + ".context").toPath(), context.getProto().toByteArray());
          return new JobStatus();
        }
      };
      new JobSubmitter(FileSystem.get(conf), runner).submitJobInternal(job, new Cluster(conf));
    }
    System.exit(0);
  }
}
