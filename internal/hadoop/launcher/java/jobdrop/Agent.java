package jobdrop;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/**
 * A Java agent that makes Hadoop's RPC classes call RpcProxy in place of java.lang.reflect.Proxy. Every submit passes
 * through those classes, whichever client API and Configuration the driver uses.
 */
public final class Agent implements ClassFileTransformer {
  private static final List<String> RPC_CLASSES = Arrays.asList(
      "org/apache/hadoop/ipc/RPC", "org/apache/hadoop/ipc/ProtobufRpcEngine", "org/apache/hadoop/ipc/ProtobufRpcEngine2");

  public static void premain(String options, Instrumentation instrumentation) {
    instrumentation.addTransformer(new Agent());
  }

  /** Writes a jar for -javaagent. It needs only a manifest, because this class is on the classpath. */
  static void writeJar(File jar) throws IOException {
    Manifest manifest = new Manifest();
    manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
    manifest.getMainAttributes().putValue("Premain-Class", Agent.class.getName());
    new JarOutputStream(new FileOutputStream(jar), manifest).close();
  }

  /** Replaces one entry of the constant pool. A class file has no absolute offsets, so the entry's length may change. */
  @Override
  public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] classFile) {
    if (!RPC_CLASSES.contains(name) || !canLoadRpcProxy(loader)) {
      return null;
    }
    return new String(classFile, StandardCharsets.ISO_8859_1)
        .replace(encodeUtf8Constant("java/lang/reflect/Proxy"), encodeUtf8Constant("jobdrop/RpcProxy"))
        .getBytes(StandardCharsets.ISO_8859_1);
  }

  /** Is false for a class loader that does not delegate to the one that loaded Client. */
  private static boolean canLoadRpcProxy(ClassLoader loader) {
    try {
      return Class.forName(RpcProxy.class.getName(), false, loader) == RpcProxy.class;
    } catch (ClassNotFoundException e) {
      return false;
    }
  }

  /** Returns a CONSTANT_Utf8 entry, one char for each byte, for an ASCII value of under 256 characters. */
  private static String encodeUtf8Constant(String value) {
    return "\1\0" + (char) value.length() + value;
  }
}
