/** Reaches the tasks only in a library. */
public class Greeting {
  public static String text() {
    return "hello";
  }
}
