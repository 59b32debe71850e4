import java.io.IOException;
import org.apache.hadoop.security.authentication.util.KerberosName;

/** Takes a default realm, rules and principals, and prints each one's short name or an empty line. */
public class ShortNames {
  public static void main(String[] args) {
    System.setProperty("java.security.krb5.realm", args[0]);
    System.setProperty("java.security.krb5.kdc", "localhost");
    KerberosName.setRules(args[1]);
    KerberosName.setRuleMechanism("hadoop");
    for (int i = 2; i < args.length; i++) {
      try {
        System.out.println(new KerberosName(args[i]).getShortName());
      } catch (IOException noRuleFits) {
        System.out.println();
      }
    }
  }
}
