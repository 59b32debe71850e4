/** Shipped in lib/ inside the job's jar. */
public class Nested {
  public static String name() { return "nested"; }
}
