package org.apache.hadoop.security;

import java.security.AccessControlContext;
import java.security.PrivilegedAction;
import java.security.PrivilegedActionException;
import java.security.PrivilegedExceptionAction;
import javax.security.auth.Subject;

/**
 * Subject.getSubject and Subject.doAs as Hadoop 1 requires them. Since JDK 23 getSubject throws,
 * and a new thread no longer inherits the Subject of the thread that creates it.
 */
@SuppressWarnings("removal")
public class InheritedSubject {
  private static final InheritableThreadLocal<Subject> CURRENT = new InheritableThreadLocal<>();

  public static Subject getSubject(AccessControlContext unused) {
    return CURRENT.get();
  }

  public static <T> T doAs(Subject subject, PrivilegedAction<T> action) throws PrivilegedActionException {
    return doAs(subject, (PrivilegedExceptionAction<T>) action::run);
  }

  public static <T> T doAs(Subject subject, PrivilegedExceptionAction<T> action) throws PrivilegedActionException {
    Subject previous = CURRENT.get();
    CURRENT.set(subject);
    try {
      return Subject.doAs(subject, action);
    } finally {
      CURRENT.set(previous);
    }
  }
}
