import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;

import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.split.JobSplitWriter;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * Answers with Hadoop's own splits. Each line of input has fields between tabs:
 *
 * <pre>
 * entry ...            adds to the file system hdfs://tree (see TreeFileSystem)
 * striped DIR SIZE     writes DIR/file, erasure coded, to the real file system
 * job KEY VALUE ...    prints "ok", the two split files and the count of input files, or "error" and why
 * </pre>
 */
public class Oracle {
  public static void main(String[] args) throws Exception {
    JobConf site = new JobConf();
    site.size(); // loads the resources once for all copies
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      String[] fields = line.split("\t", -1);
      switch (fields[0]) {
        case "entry":
          TreeFileSystem.add(fields);
          break;
        case "striped":
          writeStriped(FileSystem.get(site), new Path(fields[1]), Integer.parseInt(fields[2]));
          break;
        default:
          JobConf conf = new JobConf(site);
          for (int i = 1; i < fields.length; i += 2) {
            conf.set(fields[i], fields[i + 1]);
          }
          try {
            System.out.println("ok\t" + splits(conf));
          } catch (Exception e) {
            System.out.println("error\t" + e.toString().replace('\n', ' '));
          }
      }
    }
  }

  private static String splits(JobConf settings) throws Exception {
    Job job = new Job(settings);
    JobConf conf = (JobConf) job.getConfiguration();
    TreeFileSystem out = new TreeFileSystem();
    Path dir = new Path("/job");
    if (conf.getUseNewMapper()) {
      List<InputSplit> splits = new ArrayList<>(ReflectionUtils.newInstance(job.getInputFormatClass(), conf).getSplits(job));
      splits.sort((a, b) -> Long.compare(length(b), length(a)));
      JobSplitWriter.createSplitFiles(dir, conf, out, splits);
    } else {
      org.apache.hadoop.mapred.InputSplit[] splits = conf.getInputFormat().getSplits(conf, conf.getNumMapTasks());
      Arrays.sort(splits, (a, b) -> Long.compare(length(b), length(a)));
      JobSplitWriter.createSplitFiles(dir, conf, out, splits);
    }
    Base64.Encoder base64 = Base64.getEncoder();
    return base64.encodeToString(out.written.get("job.split").toByteArray())
        + "\t" + base64.encodeToString(out.written.get("job.splitmetainfo").toByteArray())
        + "\t" + conf.get("mapreduce.input.fileinputformat.numinputfiles", conf.get("mapreduce.input.num.files", ""));
  }

  private static long length(Object split) {
    try {
      return split instanceof InputSplit ? ((InputSplit) split).getLength() : ((org.apache.hadoop.mapred.InputSplit) split).getLength();
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  /** Uses reflection so that this file compiles against Hadoop 1. */
  private static void writeStriped(FileSystem fs, Path dir, int size) throws Exception {
    String policy = "XOR-2-1-1024k";
    fs.mkdirs(dir);
    fs.getClass().getMethod("enableErasureCodingPolicy", String.class).invoke(fs, policy);
    fs.getClass().getMethod("setErasureCodingPolicy", Path.class, String.class).invoke(fs, dir, policy);
    try (OutputStream out = fs.create(new Path(dir, "file"), false, 4096, (short) 1, 1 << 20)) {
      out.write(new byte[size]);
    }
  }
}
