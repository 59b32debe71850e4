package conf_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/proptest"
	"github.com/jobdrop/jobdrop/internal/require"
)

const specialCharacterText = " </value> & \"词\" 😀 ]]> \t\r\n "

var expansions = []struct {
	text, expected string
	since2         bool
}{
	{text: "${a}/${a}", expected: "A/A"},
	{text: "${chain}", expected: "<A>"},
	{text: "${key.${a}}", expected: "nested"},
	{text: "${a}${none}${a}", expected: "A${none}${a}"},
	{text: "Outer$Inner ${} ${a b} $${a} ${a", expected: "Outer$Inner ${} ${a b} $A ${a"},
	{text: "${mapred.job.name}", expected: "value of mapreduce.job.name"},
	{text: strings.Repeat("${a}", conf.MaxSubstitutions), expected: strings.Repeat("A", conf.MaxSubstitutions)},
	{text: "${a}${self}", expected: "${a}${self}", since2: true},
	{text: "${env.JOBDROP_UNSET:-x}${env.JOBDROP_UNSET-y}", expected: "xy", since2: true},
}

func newVariablesConf() *conf.Conf {
	c := conf.New()
	for name, value := range map[string]string{
		"a": "A", "chain": "<${a}>", "key.A": "nested", "self": "x${self}", "mapreduce.job.name": "value of mapreduce.job.name",
	} {
		c.Set(name, value)
	}
	for i, test := range expansions {
		c.Set(fmt.Sprint("test.", i), test.text)
	}
	return c
}

func TestGetExpands(t *testing.T) {
	c := newVariablesConf()
	for i, test := range expansions {
		if actual := c.Get(fmt.Sprint("test.", i)); actual != test.expected {
			t.Errorf("%q gives %q, expected %q", test.text, actual, test.expected)
		}
	}
}

func TestExpandIsBoundedAndIgnoresEnvironment(t *testing.T) {
	t.Setenv("JOBDROP_PROBE", "leaked")
	c := newVariablesConf()
	actual, unbound, err := c.Expand("${env.JOBDROP_PROBE}${JOBDROP_PROBE}${a}")
	if actual != "${env.JOBDROP_PROBE}${JOBDROP_PROBE}A" || len(unbound) != 2 || err != nil {
		t.Errorf("actual %q, %q, %v", actual, unbound, err)
	}
	c.Set("ping", "${pong}${pong}")
	c.Set("pong", "${ping}${ping}")
	c.Set("big", strings.Repeat("x", conf.MaxExpansionBytes))
	for _, text := range []string{"${ping}", "${self}", "${big}${big}", strings.Repeat("${a}", conf.MaxSubstitutions+1)} {
		c.Set("test", text)
		if _, _, err := c.Expand(text); err == nil || c.Get("test") != text {
			t.Errorf("%q was expanded", text)
		}
	}
}

func TestInt(t *testing.T) {
	c := conf.New()
	for text, expected := range map[string]int64{"": 7, " 12 ": 12, "010": 10, "0x1F": 31, "-0X10": -16} {
		c.Set("n", text)
		if actual, err := c.Int("n", 7); actual != expected || err != nil {
			t.Errorf("%q gives %d, %v", text, actual, err)
		}
	}
	for _, text := range []string{"1.5", "0x", "1_000", "64m"} {
		c.Set("n", text)
		if _, err := c.Int("n", 7); fault.As(err) == nil {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func formatProperty(name, value, more string) string {
	return "<property><name>" + name + "</name><value>" + value + "</value>" + more + "</property>"
}

func formatConfiguration(parts ...string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + strings.Join(parts, "\n") + "</configuration>"
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	return dir
}

const final = "<final>true</final>"

var (
	siteDir = map[string]string{
		"core-site.xml": formatConfiguration(
			formatProperty("held", "core", final), formatProperty("barred", "", final), formatProperty("later", "core", ""), formatProperty("emptied", "core", ""),
			`<xi:include href="more/included.xml"><xi:fallback>`+formatProperty("unused", "x", "")+`</xi:fallback></xi:include>`,
			`<xi:include href="missing.xml"><xi:fallback>`+formatProperty("fallback", "used", "")+`</xi:fallback></xi:include>`,
			`<xi:include href="missing.xml"><xi:fallback/></xi:include>`),
		"more/included.xml": formatConfiguration(formatProperty(" included ", "${later}", "<description>some <b>text</b></description>")),
		"mapred-site.xml": formatConfiguration(formatProperty("held", "mapred", ""), formatProperty("barred", "mapred", ""),
			formatProperty("later", "mapred", ""), formatProperty("emptied", "", "")),
	}
	siteValues = map[string]string{
		"held": "core", "barred": "", "later": "mapred", "emptied": "core", "included": "mapred", "unused": "", "fallback": "used",
	}
)

func TestLoadDir(t *testing.T) {
	c, err := conf.LoadDir(writeFiles(t, siteDir))
	require.NoError(t, err)
	top := conf.New()
	top.Set("held", "top")
	top.Set("barred", "top")
	c.Overlay(top)
	for name, expected := range siteValues {
		if actual := c.Get(name); actual != expected {
			t.Errorf("%s = %q, expected %q", name, actual, expected)
		}
	}
}

func TestLoadDirErrors(t *testing.T) {
	for expectedMessage, text := range map[string]string{
		"yarn-site.xml, line 2": "<configuration>\n<property></configuration>",
		"no fallback":           formatConfiguration(`<xi:include href="missing.xml"/>`),
		"includes itself":       formatConfiguration(`<xi:include href="yarn-site.xml"/>`),
	} {
		_, err := conf.LoadDir(writeFiles(t, map[string]string{"yarn-site.xml": text}))
		if f := fault.As(err); f == nil || f.Code != fault.BadConfig || !strings.Contains(f.Message, expectedMessage) {
			t.Errorf("actual %v, expected %q", err, expectedMessage)
		}
	}
	if _, err := conf.LoadDir(t.TempDir()); fault.As(err) == nil {
		t.Errorf("an empty directory gives %v", err)
	}
}

func TestParseXMLRejectsExternalContent(t *testing.T) {
	other := filepath.Join(writeFiles(t, map[string]string{"other.xml": formatConfiguration(formatProperty("a", "b", ""))}), "other.xml")
	for _, text := range []string{
		"", "<html/>", formatConfiguration() + formatConfiguration(), "<configuration>" + formatProperty("a", "b", ""),
		formatConfiguration(`<xi:include href="` + other + `"/>`),
		formatConfiguration(formatProperty("a", `<xi:include parse="text" href="`+other+`"/>`, "")),
		`<!DOCTYPE c [<!ENTITY e SYSTEM "` + other + `">]>` + formatConfiguration(formatProperty("a", "&e;", "")),
		strings.Repeat("<configuration>", 1<<16),
	} {
		if _, err := conf.ParseXML([]byte(text)); err == nil {
			t.Errorf("%.80q was accepted", text)
		}
	}
}

func TestXMLRoundTrip(t *testing.T) {
	name := rapid.OneOf(rapid.StringMatching(`[a-z<&.]{1,8}`), rapid.SampledFrom([]string{"mapred.jar", "mapreduce.job.jar", "user.name"}))
	proptest.Check(t, func(t *rapid.T) {
		c := conf.New()
		for name, value := range rapid.MapOf(name, rapid.StringMatching(`[ -~\t\r\n词😀]{1,20}`)).Draw(t, "properties") {
			c.Set(name, value)
		}
		back, err := conf.ParseXML(c.EncodeXML(rapid.SampledFrom([]conf.Names{conf.Hadoop1Names, conf.Hadoop2Names}).Draw(t, "names")))
		if err != nil || !maps.Equal(maps.Collect(c.All()), maps.Collect(back.All())) {
			t.Fatalf("%v\n%s", err, c.EncodeXML(conf.Hadoop2Names))
		}
	})
}

func TestIsSecret(t *testing.T) {
	for expected, names := range map[bool]string{
		true: `db.password DB_PASSWORD ssl.server.keystore.keypassword fs.s3a.secret.key fs.s3a.access.key fs.s3n.awsSecretAccessKey fs.s3n.awsAccessKeyId
			fs.s3a.session.token fs.azure.account.key.x.net fs.s3a.bucket.b.server-side-encryption.key hadoop.zk.auth my.apiKey ssl.keystore.pass`,
		false: `mapreduce.job.output.key.class stream.num.map.output.key.fields hadoop.security.token.service.use_ip dfs.block.access.token.enable
			hadoop.security.credential.provider.path mapreduce.job.complete.cancel.delegation.tokens sort.key cache.bypass`,
	} {
		for name := range strings.FieldsSeq(names) {
			if conf.IsSecret(name) != expected {
				t.Errorf("IsSecret(%s) = %v", name, !expected)
			}
		}
	}
}
