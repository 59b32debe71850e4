import java.io.IOException;
import java.util.List;

import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;

/** Splits like TextInputFormat, and sets properties in getSplits. */
public class NoisyFormat extends TextInputFormat {
  @Override
  public List<InputSplit> getSplits(JobContext job) throws IOException {
    job.getConfiguration().set("seen", Library.name() + " " + Nested.name() + " " + job.getConfiguration().get("greeting"));
    job.getConfiguration().set("mapred.job.queue.name", "another");
    return super.getSplits(job);
  }
}
