package jobdrop;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.Locale;

import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Records the submit calls on one connection to a JobTracker or ResourceManager. YARN's messages are read by
 * reflection, because the launcher is compiled against Hadoop 1.
 */
final class SubmitInterceptor implements InvocationHandler {
  /** Set by Client before it calls the driver's main method. */
  static volatile SubmissionLog log;

  final InvocationHandler delegate;
  private final String user;

  SubmitInterceptor(InvocationHandler delegate) {
    this.delegate = delegate;
    try {
      // Hadoop creates each proxy as the user of its connection.
      user = UserGroupInformation.getCurrentUser().getShortUserName();
    } catch (IOException e) {
      throw new IllegalStateException("cannot get the user of an RPC connection", e);
    }
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
    switch (method.getName()) {
      case "getNewJobId":
        Object jobId = delegate.invoke(proxy, method, args);
        log.addReservedId(jobId.toString());
        return jobId;
      case "getNewApplication":
        Object response = delegate.invoke(proxy, method, args);
        log.addReservedId("job" + formatIdSuffix(response));
        log.addReservedId("application" + formatIdSuffix(response));
        return response;
      case "submitJob":
        // A JobTracker's ids repeat after a restart, so the job's directory carries the token: see identity.go.
        args[1] = ((String) args[1]).replaceFirst("://([^/@]*@)?", "://" + log.token + "@");
        return submitJob(args[0].toString(), proxy, method, args);
      case "submitApplication":
        Object context = callGetter(args[1], "getApplicationSubmissionContext");
        String prefix = "MAPREDUCE".equals(callGetter(context, "getApplicationType")) ? "job" : "application";
        return submitJob(prefix + formatIdSuffix(context), proxy, method, args);
      default:
        return delegate.invoke(proxy, method, args);
    }
  }

  private Object submitJob(String id, Object proxy, Method method, Object[] args) throws Throwable {
    log.recordSending(id, user);
    try {
      Object response = delegate.invoke(proxy, method, args);
      log.recordResult(id, "accepted");
      return response;
    } catch (Exception e) {
      // After any other exception, the master may have the job.
      if (e instanceof RemoteException || e.getCause() instanceof RemoteException) {
        log.recordResult(id, "refused");
      }
      throw e;
    }
  }

  /** Returns _TIMESTAMP_SERIAL for the application id in a protobuf message. */
  private static String formatIdSuffix(Object message) throws ReflectiveOperationException {
    Object id = callGetter(message, "getApplicationId");
    return String.format(Locale.ROOT, "_%d_%04d", callGetter(id, "getClusterTimestamp"), callGetter(id, "getId"));
  }

  private static Object callGetter(Object message, String name) throws ReflectiveOperationException {
    return message.getClass().getMethod(name).invoke(message);
  }
}
