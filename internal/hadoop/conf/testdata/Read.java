import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;

/** For each "file name" line of args[0], prints in base 64 the value that Hadoop reads. */
public class Read {
  public static void main(String[] args) throws Exception {
    new JobConf(); // registers the renamed properties
    try {
      Class.forName("org.apache.hadoop.hdfs.HdfsConfiguration");
    } catch (ClassNotFoundException hadoop1) {
      // It renames nothing.
    }
    String loaded = "";
    Configuration conf = null;
    for (String line : Files.readAllLines(Paths.get(args[0]))) {
      String[] query = line.split("\t");
      if (!query[0].equals(loaded)) {
        loaded = query[0];
        conf = new Configuration(false);
        for (String file : loaded.split(",")) {
          conf.addResource(Paths.get(file).toUri().toURL());
        }
      }
      System.out.println("=" + Base64.getEncoder().encodeToString(conf.get(query[1], "").getBytes("UTF-8")));
    }
  }
}
