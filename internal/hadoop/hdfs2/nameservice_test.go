package hdfs2

import (
	"net/url"
	"slices"
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
)

func newFederationConf() *conf.Conf {
	site := conf.New()
	site.Set("dfs.nameservices", "Prod, other,half")
	site.Set("dfs.ha.namenodes.Prod", "a, b")
	site.Set("dfs.namenode.rpc-address.Prod.a", "NN1.test:8020")
	site.Set("dfs.namenode.rpc-address.Prod.b", "nn2.test:9000")
	site.Set("dfs.ha.namenodes.other", "a")
	site.Set("dfs.namenode.rpc-address.other.a", "nn3.test:8020")
	site.Set("dfs.ha.namenodes.half", "a")
	return site
}

func TestSelectHAGroup(t *testing.T) {
	prod := []string{"nn1.test:8020", "nn2.test:9000"}
	for host, expected := range map[string]nameservice{
		"Prod":          {authority: "Prod", logical: true, addresses: prod},
		"prod:8020":     {authority: "Prod", logical: true, addresses: prod},
		"nn1.test":      {authority: "Prod", logical: true, addresses: prod},
		"NN2.test:9000": {authority: "Prod", logical: true, addresses: prod},
		"nn2.test":      {authority: "nn2.test", addresses: []string{"nn2.test:8020"}},
		"[::1]:9000":    {authority: "[::1]:9000", addresses: []string{"[::1]:9000"}},
	} {
		actual, err := selectHAGroup(&url.URL{Host: host}, newFederationConf())
		if err != nil || actual.authority != expected.authority || actual.logical != expected.logical || !slices.Equal(actual.addresses, expected.addresses) {
			t.Errorf("%s gave %+v, %v", host, actual, err)
		}
	}
}

func TestOwns(t *testing.T) {
	service := nameservice{authority: "Prod", aliases: resolveAliases(t.Context(), []string{"localhost:8020", "localhost:9000"})}
	for authority, expected := range map[string]bool{
		"": true, "prod": true, "LOCALHOST": true, "127.0.0.1:9000": true, "localhost:9001": false, "other": false, "prod.test": false,
	} {
		if service.matchesAuthority(authority) != expected {
			t.Errorf("owns(%q) is not %v", authority, expected)
		}
	}
}

func TestBadURIs(t *testing.T) {
	for uri, expected := range map[string]struct {
		code   fault.Code
		phrase string
	}{
		"viewfs://cluster": {fault.Unsupported, "viewfs"},
		"s3a://bucket":     {fault.Unsupported, "s3a"},
		"file:///":         {fault.Unsupported, "file"},
		"hdfs:///":         {fault.BadConfig, "not the address"},
		"nn.test:8020":     {fault.BadConfig, "not the address"},
		"hdfs://half":      {fault.BadConfig, "dfs.namenode.rpc-address.half.a"},
	} {
		assertFault(t, getError(Dial(t.Context(), Options{URI: uri, Site: newFederationConf()})), expected.code, expected.phrase)
	}
}
