package jobdrop;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.StringUtils;
import org.apache.hadoop.util.VersionInfo;

/**
 * Builds the command, environment and settings that make a task's child JVM equivalent to a client on a gateway host.
 */
final class ClientSetup {
  private static final String TOKEN_FILE = "HADOOP_TOKEN_FILE_LOCATION";

  private final JobConf job;
  private final File home;
  private final Path workDir;
  private final boolean isDriver;
  private final String jarLink;

  /** The settings that are not known before the launcher job is staged. */
  private final Configuration inherited = new Configuration(false);

  ClientSetup(JobConf job, File home, Path workDir, boolean isDriver) {
    this.job = job;
    this.home = home;
    this.workDir = workDir;
    this.isDriver = isDriver;
    this.jarLink = job.get("jobdrop.launcher.jar", "");
  }

  ProcessBuilder createProcessBuilder() throws IOException {
    String user = UserGroupInformation.getCurrentUser().getShortUserName();
    List<String> command = new ArrayList<>();
    command.add(System.getProperty("java.home") + "/bin/java");
    for (String option : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
      if (option.matches("(--add-|-Djava\\.|-Djavax\\.|-Dsun\\.|-Dhdp\\.).*")) {
        command.add(option);
      }
    }
    command.add("-Duser.name=" + user);
    command.add("-Dlog4j.configuration=jobdrop/log4j.properties");
    Collections.addAll(command, job.get("jobdrop.launcher.java.opts").trim().split("\\s+"));
    if (isDriver) {
      // The path is relative, because the JVM would truncate it at an equals sign.
      File agentJar = new File(home.getName(), "agent.jar");
      Agent.writeJar(agentJar);
      Collections.addAll(command, "-javaagent:" + agentJar, Client.class.getName(), home.getPath(),
          new Path(workDir, "submissions").toUri().toASCIIString(), job.get("jobdrop.run.token"));
    } else {
      Collections.addAll(command, Client.class.getName(), home.getPath());
    }

    ProcessBuilder process = new ProcessBuilder(command);
    process.environment().put("CLASSPATH", buildClasspath());
    process.environment().put("HADOOP_USER_NAME", user);
    process.environment().remove(TOKEN_FILE);
    if (UserGroupInformation.isSecurityEnabled()) {
      process.environment().put(TOKEN_FILE, inheritTokens());
    }
    inheritCache();
    // On JDK 25, some threads of a job's containers act as the login user.
    for (String prefix : new String[] {"yarn.app.mapreduce.am", "mapreduce.map", "mapreduce.reduce"}) {
      inherited.set(prefix + ".env.HADOOP_USER_NAME", user);
    }
    String tags = job.get("jobdrop.run.child.tags");
    if (tags != null) {
      inherited.set("mapreduce.job.tags", tags);
    }
    try (OutputStream out = new FileOutputStream(new File(home, Client.INHERITED))) {
      inherited.writeXml(out);
    }
    return process;
  }

  /** Returns the task's classpath, with the user's jar at the position that it would have in the user's own task. */
  private String buildClasspath() throws IOException {
    URI location = URI.create(Launcher.class.getProtectionDomain().getCodeSource().getLocation().toString());
    File launcher = new File(location).getCanonicalFile();
    List<String> entries = new ArrayList<>(Arrays.asList(System.getProperty("java.class.path").split(":")));
    int index = 0;
    while (index < entries.size() && !new File(entries.get(index)).getCanonicalFile().equals(launcher)) {
      index++;
    }
    if (!jarLink.isEmpty()) {
      entries.addAll(index, listJarEntries(new File(jarLink).getAbsoluteFile()));
    }
    entries.add(0, home.getPath());
    return StringUtils.join(":", entries);
  }

  private List<String> listJarEntries(File jar) throws IOException {
    boolean nested = false;
    try (ZipFile zip = new ZipFile(jar)) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        nested |= entry.getName().startsWith("lib/") || entry.getName().startsWith("classes/");
      }
    }
    if (!nested) {
      return Arrays.asList(jar.getPath());
    }
    File unpacked = new File(home, "jar");
    FileUtil.unZip(jar, unpacked);
    return Arrays.asList(jar.getPath(), unpacked + "/classes/", unpacked + "/lib/*");
  }

  /** Adds the launcher job's cache files, which are already in HDFS, to every job that the client submits. */
  private void inheritCache() throws IOException {
    // The submitter puts the libraries first.
    int libraryCount = job.getStringCollection("jobdrop.run.libraries").size();
    List<String> libraries = new ArrayList<>();
    List<String> classpathEntries = new ArrayList<>();
    List<String> files = new ArrayList<>();
    for (String file : job.getStringCollection("mapred.cache.files")) {
      URI uri = URI.create(file);
      if (libraries.size() == libraryCount) {
        if (!jarLink.equals(uri.getFragment())) {
          files.add(file);
        }
      } else if (VersionInfo.getVersion().startsWith("1.")) {
        libraries.add(uri.getPath()); // Hadoop 1 takes a plain path, and keeps the order
      } else {
        libraries.add(file);
        if (isDriver) {
          classpathEntries.add(createClasspathEntry(uri.getFragment()));
        }
      }
    }
    setInheritedList("tmpjars", libraries);
    setInheritedList("mapreduce.job.classpath.files", classpathEntries);
    setInheritedList("tmpfiles", files);
    setInheritedList("tmparchives", new ArrayList<>(job.getStringCollection("mapred.cache.archives")));
  }

  /**
   * Returns an item of mapreduce.job.classpath.files that puts link on a task's classpath. YARN leaves *.jar to an
   * unordered wildcard, so link has another extension. YARN uses only the item's base name, but fails if the item does
   * not exist. The link itself does not exist in a job whose driver replaces tmpjars, so the item is an empty directory.
   */
  private String createClasspathEntry(String link) throws IOException {
    Path entry = new Path(workDir, "classpath/" + link);
    entry.getFileSystem(job).mkdirs(entry);
    return entry.toString();
  }

  private void setInheritedList(String key, List<String> items) {
    if (!items.isEmpty()) {
      inherited.set(key, StringUtils.join(",", items));
    }
  }

  /**
   * Writes the delegation tokens to a file. The other tokens identify this job, and must not be passed to a new one.
   */
  private String inheritTokens() throws IOException {
    Credentials credentials = new Credentials();
    for (Token<?> token : UserGroupInformation.getCurrentUser().getTokens()) {
      // HDFS clones an HA token for each NameNode, and a ResourceManager cannot renew the standby's.
      boolean clone = token.getClass().getSimpleName().equals("PrivateToken");
      if (!clone && !token.getKind().toString().matches("YARN_AM_RM_TOKEN|NMToken|mapreduce\\.job")) {
        credentials.addToken(token.getService(), token);
      }
    }
    File file = new File(home, "tokens");
    credentials.writeTokenStorageFile(new Path(file.toURI()), job);
    inherited.set("mapreduce.job.credentials.binary", file.getPath());
    return file.getPath();
  }
}
