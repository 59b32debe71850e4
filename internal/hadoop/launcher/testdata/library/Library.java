/** Shipped in tmpjars. */
public class Library {
  public static String name() { return "library"; }
}
