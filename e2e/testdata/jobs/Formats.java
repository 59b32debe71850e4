package jobs;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;

/** Custom input formats. */
public class Formats {
  /** jobdrop can read the constant result of isSplitable from the class file. */
  public static class Unsplittable extends TextInputFormat {
    @Override
    protected boolean isSplitable(JobContext context, Path file) {
      return false;
    }
  }

  /** Overrides getSplits, so the splits must be computed in the cluster. */
  public static class FirstFile extends TextInputFormat {
    @Override
    public List<InputSplit> getSplits(JobContext context) throws IOException {
      return super.getSplits(context).subList(0, 1);
    }
  }
}
