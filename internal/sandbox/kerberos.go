package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// realm is a secure sandbox's Kerberos realm.
const realm = "SANDBOX.TEST"

// The short names that have a principal and a keytab in a secure sandbox,
// besides Cluster.User. DIR/hadoop logs in as the one in HADOOP_USER_NAME.
const (
	ProxyService = "jobdrop" // a service that may impersonate only ProxiedUser
	PlainService = "noproxy" // a service that may not impersonate any user
	ProxiedUser  = "etl"
	PlainUser    = "alice"
)

const secureSuperuser = "hdfs"

var (
	clientNames = []string{ProxyService, PlainService, ProxiedUser, PlainUser}
	serverNames = []string{secureSuperuser, "yarn", "mapred", "HTTP"}
)

// GetPrincipal returns the full principal of name: name/localhost@REALM for a service, name@REALM for a user.
func (c *Cluster) GetPrincipal(name string) string {
	if name == ProxiedUser || name == PlainUser {
		return name + "@" + realm
	}
	return name + "/localhost@" + realm
}

// GetKeytabPath returns the keytab path for a short name.
func (c *Cluster) GetKeytabPath(name string) string { return c.joinPath("keytabs", name+".keytab") }

func (c *Cluster) configureKerberos() {
	o := c.owner
	c.User, c.Krb5Conf = secureSuperuser, filepath.Join(c.ConfDir, "krb5.conf")
	o.daemons = append(o.daemons, &daemon{name: KDC, role: roleKDC, readyLine: "commencing operation"})
	o.site.add(properties{
		"hadoop.security.authentication": "kerberos",
		"hadoop.security.authorization":  "true",
		"hadoop.rpc.protection":          cmp.Or(o.options.RPCProtection, "authentication"),
		"dfs.data.transfer.protection":   cmp.Or(o.options.DataTransferProtection, "authentication"),
		"dfs.block.access.token.enable":  "true",
		// A secure DataNode otherwise requires privileged ports or HTTPS.
		"ignore.secure.ports.for.testing": "true",
		// The history server reads every user's history files.
		"hadoop.user.group.static.mapping.overrides": "mapred=supergroup",

		"hadoop.proxyuser." + ProxyService + ".users": ProxiedUser,
		"hadoop.proxyuser." + ProxyService + ".hosts": "127.0.0.1",

		"hadoop.http.filter.initializers":                  "org.apache.hadoop.security.AuthenticationFilterInitializer",
		"hadoop.http.authentication.type":                  "kerberos",
		"hadoop.http.authentication.signature.secret.file": c.joinPath("keytabs", "http.secret"),
	})
	for _, login := range []struct{ name, host, principalKey, keytabKey string }{
		{"hdfs", "_HOST", "dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"},
		{"hdfs", "_HOST", "dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"},
		{"yarn", "_HOST", "yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"},
		{"mapred", "_HOST", "mapreduce.jobhistory.principal", "mapreduce.jobhistory.keytab"},
		// These would resolve _HOST from the machine's host name, not from their address.
		{"yarn", "localhost", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"},
		{"HTTP", "localhost", "hadoop.http.authentication.kerberos.principal", "hadoop.http.authentication.kerberos.keytab"},
		{"HTTP", "localhost", "dfs.web.authentication.kerberos.principal", "dfs.web.authentication.kerberos.keytab"},
	} {
		o.site[login.principalKey] = login.name + "/" + login.host + "@" + realm
		o.site[login.keytabKey] = c.GetKeytabPath(login.name)
	}
}

func (c *Cluster) startKDC(ctx context.Context) error {
	if c.Kind != SecureYARN {
		return nil
	}
	settings := map[string]any{"Realm": realm, "Port": c.owner.ports.allocatePort(), "Dir": c.joinPath("data", "kdc")}
	err := errors.Join(c.owner.ports.err,
		renderTemplate(c.Krb5Conf, "krb5.conf", settings, 0o644),
		renderTemplate(c.joinPath("data", "kdc", "kdc.conf"), "kdc.conf", settings, 0o644),
		writeFile(c.joinPath("keytabs", "http.secret"), rand.Text(), 0o600),
	)
	if err != nil {
		return err
	}
	if _, err := RunCommand(c.newKerberosCommand(ctx, "kdb5_util", "create", "-s", "-P", rand.Text())); err != nil {
		return fmt.Errorf("a secure sandbox needs MIT Kerberos (Debian: krb5-kdc, krb5-admin-server): %w", err)
	}
	const day = 24 * time.Hour
	for _, name := range slices.Concat(serverNames, clientNames) {
		lifetime := day
		if slices.Contains(clientNames, name) {
			lifetime = cmp.Or(c.owner.options.TicketLifetime, day)
		}
		if err := c.addPrincipal(ctx, name, lifetime); err != nil {
			return err
		}
	}
	return c.startDaemons(ctx, roleKDC)
}

func (c *Cluster) addPrincipal(ctx context.Context, name string, lifetime time.Duration) error {
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.0fs", d.Seconds()) }
	for _, request := range [][]string{
		{"addprinc", "-randkey", "-maxlife", seconds(lifetime), "-maxrenewlife", seconds(3 * lifetime), c.GetPrincipal(name)},
		{"ktadd", "-k", c.GetKeytabPath(name), c.GetPrincipal(name)},
	} {
		if _, err := RunCommand(c.newKerberosCommand(ctx, "kadmin.local", request...)); err != nil {
			return err
		}
	}
	// DIR/hadoop reads this.
	return writeFile(c.joinPath("keytabs", name+".principal"), c.GetPrincipal(name), 0o644)
}

func (c *Cluster) newKerberosCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(program); err != nil {
		program = "/usr/sbin/" + program // on root's PATH only
	}
	cmd := c.newCommand(ctx, program, args...)
	cmd.Env = append(cmd.Env, "KRB5_CONFIG="+c.Krb5Conf, "KRB5_KDC_PROFILE="+c.joinPath("data", "kdc", "kdc.conf"))
	return cmd
}

func (c *Cluster) getKerberosFlags() []string {
	if c.Kind != SecureYARN {
		return nil
	}
	return []string{"-Djava.security.krb5.conf=" + c.Krb5Conf}
}
