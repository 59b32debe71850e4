package bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;

/**
 * The Java client. With JAR INPUT OUTPUT it submits one word count and prints its id. With only JAR
 * it keeps running, and replies to each line "JOBS THREADS INPUT OUTPUT [TMPJARS]" with the start
 * time in microseconds and the job ids.
 */
public class Submit {
  /** An input format whose splits only Java can compute. */
  public static class OwnSplits extends TextInputFormat {
    @Override
    public List<InputSplit> getSplits(JobContext context) throws java.io.IOException {
      return super.getSplits(context).subList(0, 1);
    }
  }

  private static final JobConf base = new JobConf();
  private static final List<JobClient> clients = new ArrayList<>();
  private static final ExecutorService pool = Executors.newCachedThreadPool();

  public static void main(String[] args) throws Exception {
    // The site files are parsed once, as in a long-running application.
    base.setJar(args[0]);
    base.setUseNewMapper(true);
    base.setUseNewReducer(true);
    for (String key : new String[] {"mapreduce.map.class", "mapreduce.job.map.class"}) {
      base.set(key, "org.apache.hadoop.examples.WordCount$TokenizerMapper");
    }
    for (String key : new String[] {"mapreduce.reduce.class", "mapreduce.job.reduce.class"}) {
      base.set(key, "org.apache.hadoop.examples.WordCount$IntSumReducer");
    }
    base.setOutputKeyClass(Text.class);
    base.setOutputValueClass(IntWritable.class);

    if (args.length == 3) {
      System.out.println(submitJob(new JobClient(base), args[1], args[2], null));
    } else {
      BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
      for (String line; (line = requests.readLine()) != null; ) {
        try {
          System.out.println(handleRequest(line.split(" ")));
        } catch (Exception e) {
          e.printStackTrace(System.out);
          System.exit(1);
        }
      }
    }
    System.exit(0);
  }

  private static String submitJob(JobClient client, String input, String output, String tmpjars) throws Exception {
    JobConf job = new JobConf(base);
    FileInputFormat.setInputPaths(job, input);
    FileOutputFormat.setOutputPath(job, new Path(output));
    if (tmpjars != null) {
      job.set("tmpjars", tmpjars);
    }
    return client.submitJob(job).getID().toString();
  }

  /** Starts the threads and their clients before it records the start time. */
  private static String handleRequest(String[] request) throws Exception {
    String[] ids = new String[Integer.parseInt(request[0])];
    int threads = Integer.parseInt(request[1]);
    while (clients.size() < threads) {
      clients.add(new JobClient(base));
    }
    AtomicInteger nextIndex = new AtomicInteger();
    CountDownLatch ready = new CountDownLatch(threads), startSignal = new CountDownLatch(1);
    List<Future<?>> futures = new ArrayList<>();
    for (JobClient client : clients.subList(0, threads)) {
      futures.add(pool.submit(() -> {
        ready.countDown();
        startSignal.await();
        for (int n; (n = nextIndex.getAndIncrement()) < ids.length; ) {
          ids[n] = submitJob(client, request[2], request[3] + "-" + n, request.length > 4 ? request[4] : null);
        }
        return null;
      }));
    }
    ready.await();
    long startMicros = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    startSignal.countDown();
    for (Future<?> future : futures) {
      future.get();
    }
    return startMicros + " " + String.join(" ", ids);
  }
}
