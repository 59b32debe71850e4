package jobdrop;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.TokenIdentifier;

/** The main class of the client's JVM: puts the job's settings into every Configuration and calls another main. */
public final class Client {
  static final String SETTINGS = "jobdrop-site.xml";
  static final String INHERITED = "jobdrop-inherited.xml";

  /**
   * A class and its arguments, separated by NULs. A command line would corrupt characters that the node's locale
   * cannot encode.
   */
  static final String COMMAND = "command";

  /** Each adds default resources as it loads, and the resource that is added last wins. */
  private static final String[] RESOURCE_OWNERS = {
    "org.apache.hadoop.hdfs.DistributedFileSystem",
    "org.apache.hadoop.hdfs.HdfsConfiguration",
    "org.apache.hadoop.yarn.conf.YarnConfiguration",
    "org.apache.hadoop.mapred.JobConf",
  };

  /** The arguments are the local directory of COMMAND and, for a driver, the URI of its SubmissionLog and its token. */
  public static void main(String[] args) throws Throwable {
    exitWithTask();
    for (String owner : RESOURCE_OWNERS) {
      try {
        Class.forName(owner);
      } catch (ClassNotFoundException notInThisGeneration) {
        continue;
      }
    }
    Configuration.addDefaultResource(SETTINGS);
    Configuration.addDefaultResource(INHERITED);
    if (UserGroupInformation.isSecurityEnabled()) {
      logInWithTokens();
    }
    if (args.length > 1) {
      SubmitInterceptor.log = new SubmissionLog(new Path(URI.create(args[1])), args[2]);
    }

    String[] command = new String(Files.readAllBytes(Paths.get(args[0], COMMAND)), StandardCharsets.UTF_8).split("\0", -1);
    Method main = Class.forName(command[0]).getMethod("main", String[].class);
    main.setAccessible(true);
    try {
      main.invoke(null, (Object) Arrays.copyOfRange(command, 1, command.length));
    } catch (InvocationTargetException e) {
      // Without System.exit, a non-daemon thread of the client could keep the JVM alive.
      System.err.print("Exception in thread \"main\" ");
      e.getCause().printStackTrace();
      System.exit(1);
    }
  }

  /** With Kerberos, Hadoop ignores HADOOP_USER_NAME and would take the name of the node's own account. */
  private static void logInWithTokens() throws IOException, ReflectiveOperationException {
    UserGroupInformation user = createUserWithTokens(System.getenv("HADOOP_USER_NAME"));
    UserGroupInformation.class.getMethod("setLoginUser", UserGroupInformation.class).invoke(null, user); // not in Hadoop 1
  }

  /** Returns a user who has the tokens of the current user. */
  static UserGroupInformation createUserWithTokens(String name) throws IOException {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    for (Token<? extends TokenIdentifier> token : UserGroupInformation.getCurrentUser().getTokens()) {
      user.addToken(token);
    }
    return user;
  }

  /** Halts the JVM at the end of standard input, whose other end the task holds open and never writes to. */
  private static void exitWithTask() {
    final InputStream task = System.in;
    System.setIn(new ByteArrayInputStream(new byte[0]));
    Thread watcher = new Thread("jobdrop task watcher") {
      @Override
      public void run() {
        try {
          task.read();
        } catch (IOException e) {
          e.printStackTrace();
        }
        Runtime.getRuntime().halt(143);
      }
    };
    watcher.setDaemon(true);
    watcher.start();
  }
}
