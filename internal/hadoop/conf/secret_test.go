package conf_test

import (
	"slices"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/require"
)

func TestJobCannotOverrideSitePatterns(t *testing.T) {
	site := conf.New()
	site.Set(conf.SensitiveKeysKey, "\\.pin$,\n  ^mapred\\.job\\.name$")
	require.NoError(t, site.CompileSensitiveKeys())
	job := conf.New()
	job.Overlay(site)
	job.Set(conf.SensitiveKeysKey, "colour")
	job.Set(conf.RedactedPropertiesKey, "listed")
	for _, name := range []string{"a.pin", "a.pins", "colour", "db.password", "listed", "mapreduce.job.name"} {
		job.Set(name, "value")
	}
	if names, expected := job.Clone().ListSecretNames(), []string{"a.pin", "db.password", "listed", "mapreduce.job.name"}; !slices.Equal(names, expected) {
		t.Errorf("the secrets are %q, expected %q", names, expected)
	}

	job.RequestRedaction([]string{"from.args"})
	if listed := job.Get(conf.RedactedPropertiesKey); listed != "from.args,listed" {
		t.Errorf("%s is %q", conf.RedactedPropertiesKey, listed)
	}
	for _, pattern := range []string{`\.pin$`, `^from\.args$`, `^listed$`} {
		if patterns := job.List(conf.SensitiveKeysKey); !slices.Contains(patterns, pattern) {
			t.Errorf("%q lacks %s", patterns, pattern)
		}
	}
}

func TestUnsupportedSensitivePatternIsRefused(t *testing.T) {
	site := conf.New()
	site.Set(conf.SensitiveKeysKey, `key(?!\.class)`)
	if refusal := fault.As(site.CompileSensitiveKeys()); refusal == nil || refusal.Code != fault.BadConfig {
		t.Errorf("expected bad_config, received %v", refusal)
	}
}
