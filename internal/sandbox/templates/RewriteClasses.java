import static java.lang.constant.ConstantDescs.CD_String;
import static java.lang.constant.ConstantDescs.INIT_NAME;

import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.instruction.ConstantInstruction;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;

/**
 * Usage: OUTPUT_JAR RULE CLASS... Copies each class from the classpath into OUTPUT_JAR, with the
 * instructions that RULE matches replaced. Fails if it matches none in a class.
 */
void main(String[] args) throws IOException {
  BiPredicate<CodeBuilder, CodeElement> rule = switch (args[1]) {
    case "loopback" -> this::bindLoopback;
    case "subject" -> this::redirectSubject;
    default -> throw new IllegalArgumentException("unknown rule " + args[1]);
  };
  try (var jar = new JarOutputStream(Files.newOutputStream(Path.of(args[0])))) {
    for (String className : List.of(args).subList(2, args.length)) {
      String entryName = className.replace('.', '/') + ".class";
      var matched = new AtomicBoolean();
      try (InputStream original = ClassLoader.getSystemResourceAsStream(entryName)) {
        jar.putNextEntry(new JarEntry(entryName));
        jar.write(ClassFile.of().transformClass(ClassFile.of().parse(original.readAllBytes()),
            ClassTransform.transformingMethodBodies((code, element) -> {
              if (rule.test(code, element)) {
                matched.set(true);
              } else {
                code.with(element);
              }
            })));
      }
      if (!matched.get()) {
        throw new IllegalArgumentException("rule " + args[1] + " matches nothing in " + className);
      }
    }
  }
}

/** Some of Hadoop's servers listen on every interface, whatever the site files say. */
boolean bindLoopback(CodeBuilder code, CodeElement element) {
  switch (element) {
    case ConstantInstruction constant when "0.0.0.0".equals(constant.constantValue()) -> code.ldc("127.0.0.1");
    // new InetSocketAddress(port) becomes new InetSocketAddress("127.0.0.1", port).
    case InvokeInstruction call when call.owner().name().equalsString("java/net/InetSocketAddress")
        && call.name().equalsString(INIT_NAME) && call.type().equalsString("(I)V") ->
      code.ldc("127.0.0.1").swap().invokespecial(call.owner().asSymbol(), INIT_NAME, call.typeSymbol().insertParameterTypes(0, CD_String));
    default -> {
      return false;
    }
  }
  return true;
}

/** Redirects Subject.getSubject and Subject.doAs to InheritedSubject. */
boolean redirectSubject(CodeBuilder code, CodeElement element) {
  if (element instanceof InvokeInstruction call && call.owner().name().equalsString("javax/security/auth/Subject")
      && Set.of("getSubject", "doAs").contains(call.name().stringValue())) {
    code.invokestatic(ClassDesc.of("org.apache.hadoop.security.InheritedSubject"), call.name().stringValue(), call.typeSymbol());
    return true;
  }
  return false;
}
