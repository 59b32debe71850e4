/** A driver that never exits. */
public class Sleeper {
  public static void main(String[] args) throws InterruptedException {
    System.out.print("z");
    System.out.flush();
    Thread.sleep(Long.MAX_VALUE);
  }
}
