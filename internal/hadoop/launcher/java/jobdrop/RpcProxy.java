package jobdrop;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;

/** The methods of Proxy that Hadoop's RPC classes call. It adds a SubmitInterceptor to the protocols that submit. */
public final class RpcProxy {
  public static Object newProxyInstance(ClassLoader loader, Class<?>[] protocols, InvocationHandler handler) {
    switch (protocols[0].getName()) {
      case "org.apache.hadoop.mapred.JobSubmissionProtocol":
      case "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB":
        return Proxy.newProxyInstance(loader, protocols, new SubmitInterceptor(handler));
      default:
        return Proxy.newProxyInstance(loader, protocols, handler);
    }
  }

  /** Returns Hadoop's own handler, which the caller casts in order to close the connection. */
  public static InvocationHandler getInvocationHandler(Object proxy) {
    InvocationHandler handler = Proxy.getInvocationHandler(proxy);
    return handler instanceof SubmitInterceptor ? ((SubmitInterceptor) handler).delegate : handler;
  }

  public static boolean isProxyClass(Class<?> type) {
    return Proxy.isProxyClass(type);
  }
}
