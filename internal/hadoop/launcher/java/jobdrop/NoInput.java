package jobdrop;

import java.io.DataInput;
import java.io.DataOutput;

import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;

/** The input format of a launcher job, its one split, and that split's reader of no records. */
public final class NoInput implements InputFormat<Object, Object>, InputSplit, RecordReader<Object, Object> {
  @Override public InputSplit[] getSplits(JobConf job, int splitCount) { return new InputSplit[] {this}; }
  @Override public RecordReader<Object, Object> getRecordReader(InputSplit s, JobConf job, Reporter r) { return this; }

  @Override public long getLength() { return 0; }
  @Override public String[] getLocations() { return new String[0]; }
  @Override public void write(DataOutput out) {}
  @Override public void readFields(DataInput in) {}

  @Override public boolean next(Object key, Object value) { return false; }
  @Override public Object createKey() { return null; }
  @Override public Object createValue() { return null; }
  @Override public long getPos() { return 0; }
  @Override public float getProgress() { return 0; }
  @Override public void close() {}
}
