package jobdrop;

import java.io.IOException;
import java.net.URLEncoder;
import java.security.PrivilegedExceptionAction;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * The driver's submissions, as empty files named INDEX,ID,USER,STATE, which submissions.go reads. A name needs no
 * DataNode, and is durable when the NameNode replies.
 */
final class SubmissionLog {
  final String token;
  private final Path directory;
  private final Configuration conf = new Configuration();
  private final UserGroupInformation owner = UserGroupInformation.getLoginUser();
  private final Set<String> reservedIds = new HashSet<>();
  private final Map<String, Path> recordsById = new HashMap<>();
  private FileSystem fs;

  SubmissionLog(Path directory, String token) throws IOException {
    this.directory = directory;
    this.token = token;
    conf.setBoolean("fs.hdfs.impl.disable.cache", true); // the driver may close the cached instance
  }

  synchronized void addReservedId(String id) {
    reservedIds.add(id);
  }

  /** Returns when the record of id is durable. If it throws, the job must not be submitted. */
  synchronized void recordSending(String id, String user) throws IOException, InterruptedException {
    if (!reservedIds.contains(id)) {
      // A master ignores the submit of an id that it has, so the record could name another client's job.
      throw new IOException("jobdrop: cannot submit " + id + ", because this driver did not get that id from the cluster");
    }
    if (recordsById.containsKey(id)) {
      renameRecord(id, "sending"); // a retry, as after a failover
      return;
    }
    if (fs == null) {
      fs = owner.doAs(new PrivilegedExceptionAction<FileSystem>() {
        @Override
        public FileSystem run() throws IOException {
          return directory.getFileSystem(conf);
        }
      });
    }
    Path record = new Path(directory, recordsById.size() + "," + id + "," + URLEncoder.encode(user, "UTF-8") + ",sending");
    // This fails when the daemon has renamed the directory.
    fs.createNonRecursive(record, true, 4096, fs.getDefaultReplication(), fs.getDefaultBlockSize(), null).close();
    recordsById.put(id, record);
  }

  /** A failure is not thrown: for a record in the state sending, the daemon queries the master. */
  synchronized void recordResult(String id, String state) {
    try {
      renameRecord(id, state);
    } catch (IOException e) {
      System.err.println("jobdrop: " + e);
    }
  }

  private void renameRecord(String id, String state) throws IOException {
    Path record = recordsById.get(id);
    Path renamed = new Path(directory, record.getName().replaceFirst("[a-z]+$", state));
    if (!(renamed.equals(record) ? fs.exists(record) : fs.rename(record, renamed))) {
      throw new IOException("cannot rename " + record + " to " + renamed);
    }
    recordsById.put(id, renamed);
  }
}
