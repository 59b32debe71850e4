import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.net.URI;
import java.net.URL;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.filecache.DistributedCache;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** Writes one job's XML in each way that people come by it. */
@SuppressWarnings("deprecation")
public class Dumps {
  static String dir, base, jar;

  public static void main(String[] args) throws Exception {
    dir = args[0];
    base = args[1];
    jar = args[2];

    FileSystem fs = FileSystem.get(new Configuration());
    for (String name : new String[] {"in/a,b", "dict", "lib.jar"}) {
      fs.create(new Path(base, name)).close();
    }
    Job run = job(new Configuration());
    run.getConfiguration().set("mapred.jar", jar);
    run.submit();
    File submitted = new File(dir, "submitted.xml");
    Path staged = new Path(run.getConfiguration().get("mapreduce.job.dir"), "job.xml");
    IOUtils.copyBytes(fs.open(staged), new FileOutputStream(submitted), 4096, true);
    run.killJob();
    fs.delete(new Path(base), true);

    // The masters load job.xml and write it out again for history.
    write(new JobConf(new Path(submitted.getPath())), "history.xml");

    // A web application has Hadoop's jars and none of the cluster's files.
    Thread.currentThread().setContextClassLoader(new ClassLoader(Dumps.class.getClassLoader()) {
      @Override
      public URL getResource(String name) {
        return name.endsWith("-site.xml") ? null : super.getResource(name);
      }
    });
    write(job(new Configuration()).getConfiguration(), "defaults.xml");

    Configuration pointed = new Configuration();
    pointed.set("fs.default.name", args[3]);
    pointed.set("mapred.job.tracker", args[4]);
    pointed.set("user.name", System.getProperty("user.name"));
    write(job(pointed).getConfiguration(), "pointed.xml");
    System.exit(0);
  }

  static Job job(Configuration conf) throws Exception {
    conf.set("tmpjars", new File(jar).toURI().toString());
    conf.set("my.text", "<词 & \"x\">");
    conf.set("mapred.child.java.opts", "-Xmx99m");
    conf.setInt("dfs.replication", 2);
    conf.setBoolean("mapred.mapper.new-api", true);
    conf.setBoolean("mapred.reducer.new-api", true);
    DistributedCache.addCacheFile(new URI(base + "/dict#words"), conf);
    DistributedCache.addCacheFile(new URI(base + "/lib.jar"), conf);
    conf.set("mapred.job.classpath.files", base + "/lib.jar");
    Job job = new Job(conf, "dumped");
    job.setMapperClass(TokenCounterMapper.class);
    job.setNumReduceTasks(2);
    FileInputFormat.addInputPath(job, new Path(base, "in/a,b"));
    FileOutputFormat.setOutputPath(job, new Path(base, "out"));
    return job;
  }

  static void write(Configuration conf, String name) throws Exception {
    try (OutputStream out = new FileOutputStream(new File(dir, name))) {
      conf.writeXml(out);
    }
  }
}
