package plan_test

import (
	"strings"
	"testing"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/fake"
	"github.com/jobdrop/jobdrop/internal/journal"
	"github.com/jobdrop/jobdrop/internal/require"
	"github.com/jobdrop/jobdrop/internal/store"
	"github.com/jobdrop/jobdrop/pipeline/jobkind"
	"github.com/jobdrop/jobdrop/pipeline/plan"
	"github.com/jobdrop/jobdrop/pipeline/settings"
)

// buildDriverPlan plans a driver whose jar is in HDFS, with more keys.
func buildDriverPlan(t *testing.T, keys string) *plan.Plan {
	ctx := t.Context()
	copies := require.Value(store.Open(t.TempDir()))(t)
	digest := require.Value(copies.Put(ctx, strings.NewReader("main = 'Main'\njar = 'hdfs:///app.jar'\n"+keys)))(t)
	connection := require.Value(fake.NewCluster(hadoop.Hadoop3).Connect(ctx, "etl"))(t)
	t.Cleanup(func() { _ = connection.Close() })
	p, _, err := plan.Build(ctx, plan.Request{
		Drop: &settings.Drop{User: "etl"}, Cluster: connection, Copies: copies, Name: "wc", WorkDir: "/work",
		Contents: journal.Contents{Descriptor: journal.Item{Name: "job.toml", SHA256: digest}},
	}, jobkind.Select)
	require.NoError(t, err)
	return p
}

func TestSummaryRedactsShortValuesOfListedProperties(t *testing.T) {
	p := buildDriverPlan(t, "'mapreduce.job.redacted-properties' = 'card.code'\n'card.code' = '123'\n")
	if actual := p.Summarize().Conf["card.code"]; actual != "<redacted>" {
		t.Errorf("card.code is shown as %q", actual)
	}
}

func TestPlanIsImmutable(t *testing.T) {
	p := buildDriverPlan(t, "args = ['in']\noutput = 'out'\nkey = 'value'\n")
	p.GetConf().Set("key", "changed")
	p.Summarize().Conf["key"], p.Summarize().Jar.Name = "changed", "changed"
	_, args := p.GetMain()
	args[0] = "changed"

	summary := p.Summarize()
	if _, args = p.GetMain(); args[0] != "in" || summary.Conf["key"] != "value" || summary.Jar.Name != "/app.jar" || summary.Output != fake.URI+"/user/etl/out" {
		t.Errorf("the plan has the arguments %q and the summary %+v", args, summary)
	}
}
