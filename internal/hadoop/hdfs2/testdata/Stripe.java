import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;

/** Copies a file, in blocks of 1 MB, and prints what a split computation would see of the copy. */
public class Stripe {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setLong("dfs.blocksize", 1 << 20);
    FileSystem fs = FileSystem.get(conf);
    Path copy = new Path(args[1]);
    FileUtil.copy(fs, new Path(args[0]), fs, copy, false, conf);

    FileStatus file = fs.getFileStatus(copy);
    System.out.printf(
        "%b %d %d %d%n", file.isErasureCoded(), file.getLen(), file.getBlockSize(), file.getReplication());
    for (BlockLocation block : settledBlocks(fs, file)) {
      String[] hosts = block.getHosts();
      String[] paths = block.getTopologyPaths();
      String[] places = new String[hosts.length];
      Arrays.setAll(places, i -> hosts[i] + paths[i]);
      Arrays.sort(places);
      System.out.printf("%d %d %s%n", block.getOffset(), block.getLength(), String.join(" ", places));
    }
  }

  /** A file closes before each node has reported its part: with XOR-2-1, a cell of 1 MB each and one of parity. */
  private static BlockLocation[] settledBlocks(FileSystem fs, FileStatus file) throws Exception {
    for (int tries = 0; tries < 600; tries++) {
      BlockLocation[] blocks = fs.getFileBlockLocations(file, 0, file.getLen());
      boolean reported = true;
      for (BlockLocation block : blocks) {
        reported &= block.getHosts().length == (block.getLength() >> 20) + 1;
      }
      if (reported) {
        return blocks;
      }
      Thread.sleep(100);
    }
    throw new IllegalStateException("the DataNodes have not reported every part");
  }
}
