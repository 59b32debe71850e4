package library;

/** A library that a job needs at run time. */
public class Greeter {
  public static class Nested {
    @Override
    public String toString() {
      return "hello from the library";
    }
  }
}
