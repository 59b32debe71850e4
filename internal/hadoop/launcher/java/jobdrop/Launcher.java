package jobdrop;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;

import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapRunnable;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;

/** The one task of a launcher job: runs a Hadoop client in a JVM of its own and writes its result to HDFS. */
public final class Launcher implements MapRunnable<Object, Object, Object, Object> {
  private static final int TAIL_BYTES = 32 << 10;
  private static final long POLL_MILLIS = 50;
  private static final long SAVE_NANOS = 3000000000L;

  private JobConf job;

  @Override
  public void configure(JobConf job) {
    this.job = job;
  }

  /** On JDK 25 a thread inherits no Subject, so the current user of an uber task can be the NodeManager's account. */
  @Override
  public void run(RecordReader<Object, Object> input, OutputCollector<Object, Object> output, final Reporter reporter)
      throws IOException {
    try {
      Client.createUserWithTokens(job.getUser()).doAs(new PrivilegedExceptionAction<Void>() {
        @Override
        public Void run() throws IOException {
          runClient(reporter);
          return null;
        }
      });
    } catch (InterruptedException e) {
      throw new InterruptedIOException("the task was stopped");
    }
  }

  private void runClient(Reporter reporter) throws IOException {
    Path workDir = new Path(job.get("jobdrop.launcher.dir"));
    FileSystem fs = workDir.getFileSystem(job);
    File home = Files.createTempDirectory(new File("").getAbsoluteFile().toPath(), ".jobdrop").toFile();
    for (String name : new String[] {Client.SETTINGS, Client.COMMAND}) {
      IOUtils.copyBytes(fs.open(new Path(workDir, name)), new FileOutputStream(new File(home, name)), job, true);
    }
    File log = new File(home, "output");
    boolean isDriver = job.getBoolean("jobdrop.launcher.once", true);
    ProcessBuilder client = new ClientSetup(job, home, fs.makeQualified(workDir), isDriver).createProcessBuilder();
    client.redirectErrorStream(true).redirectOutput(log);
    if (isDriver) {
      // Only one attempt can create this file, even if the scheduler reruns the task.
      fs.create(new Path(workDir, "started"), false).close();
    }

    Path result = new Path(workDir, "result");
    int exitCode = waitForExit(client.start(), reporter, fs, result, log);
    try {
      saveResult(fs, result, Integer.toString(exitCode), log);
    } catch (IOException e) {
      e.printStackTrace(); // not rethrown: a failed task would be reported as a failed client
    }
    Files.copy(log.toPath(), System.err);
    if (exitCode != 0) {
      throw new IOException("the client exited with code " + exitCode);
    }
  }

  /**
   * Reports progress until the client exits, and saves its output periodically so that part of it survives a kill.
   */
  private static int waitForExit(Process client, Reporter reporter, FileSystem fs, Path result, File log) throws IOException {
    long savedLength = 0;
    long savedAt = System.nanoTime();
    try {
      while (true) {
        try {
          return client.exitValue();
        } catch (IllegalThreadStateException stillRunning) {
          reporter.progress();
          Thread.sleep(POLL_MILLIS);
        }
        if (log.length() > savedLength && System.nanoTime() - savedAt > SAVE_NANOS) {
          savedLength = log.length();
          try {
            saveResult(fs, result, "running", log);
          } catch (IOException e) {
            e.printStackTrace(); // the client can continue
          }
          savedAt = System.nanoTime();
        }
      }
    } catch (InterruptedException e) {
      throw new InterruptedIOException("the task was stopped");
    } finally {
      client.destroy();
    }
  }

  /** Writes a line with the state, then the end of the output. */
  private static void saveResult(FileSystem fs, Path result, String state, File log) throws IOException {
    try (RandomAccessFile in = new RandomAccessFile(log, "r"); OutputStream out = fs.create(result, true)) {
      long length = in.length();
      byte[] tail = new byte[(int) Math.min(length, TAIL_BYTES)];
      in.seek(length - tail.length);
      in.readFully(tail);
      out.write((state + "\n").getBytes(StandardCharsets.UTF_8));
      out.write(tail);
    }
  }
}
