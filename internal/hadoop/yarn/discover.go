package yarn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

const maxQueriedNodes = 3

// requiredKeyPattern matches the properties that affect a job or its submission.
var requiredKeyPattern = regexp.MustCompile(`^(mapred\.|mapreduce\.|io\.|yarn\.app\.|yarn\.application\.classpath$|yarn\.http\.policy$|` +
	`yarn\.scheduler\.minimum-allocation-mb$|fs\.defaultFS$|fs\.default\.name$|hadoop\.tmp\.dir$|hadoop\.security\.sensitive-config-keys$|` +
	`dfs\.(client\.|replication$|blocksize$|nameservices$|ha\.namenodes\.|namenode\.rpc-address)|` +
	`yarn\.resourcemanager\.(hostname|address|(scheduler|webapp|webapp\.https)\.address|ha\.(enabled|rm-ids)$|cluster-id$|recovery\.enabled$|(state-store\.)?max-completed-applications$))`)

// FetchSettings reads the cluster's site configuration from a NodeManager, which has all four site files and the
// classpath that containers use. options.Site needs only the ResourceManager's address.
func FetchSettings(ctx context.Context, options Options) (*conf.Conf, error) {
	rm, err := newResourceManagerClient(options)
	if err != nil {
		return nil, err
	}
	defer rm.Close()
	nodes, err := listRunningNodes(ctx, rm)
	if err != nil {
		return nil, err
	}
	web, err := newWebClient(options)
	if err != nil {
		return nil, err
	}
	err = errors.New("none is running")
	for _, node := range nodes[:min(len(nodes), maxQueriedNodes)] {
		var settings *conf.Conf
		err = web.fetchPage(ctx, "http://"+node.webAddress+"/conf", "application/xml", func(body io.Reader) (err error) {
			settings, err = readRequiredSettings(body)
			return err
		})
		if err == nil || fault.As(err) != nil {
			return settings, err
		}
	}
	return nil, hadoop.Unavailable(fmt.Errorf("cannot read the cluster's settings from a NodeManager (set conf_dir to read them from files): %w", err))
}

func readRequiredSettings(r io.Reader) (*conf.Conf, error) {
	properties, err := readProperties(r)
	if err != nil {
		return nil, err
	}
	settings := conf.New()
	for _, p := range properties {
		isRedacted := p.Value == "******" || p.Value == "<redacted>"
		if !p.IsStock() && requiredKeyPattern.MatchString(p.Name) && !conf.IsSecret(p.Name) && !isRedacted {
			settings.Add(p)
		}
	}
	return settings, settings.CompileSensitiveKeys()
}

// DetectVersion returns the generation and version of the ResourceManager. The version is empty if its web server is
// unreachable.
func (s *Scheduler) DetectVersion(ctx context.Context) (hadoop.Generation, string, error) {
	if version := s.fetchVersion(ctx); strings.HasPrefix(version, "2.") {
		return hadoop.Hadoop2, version, nil
	} else if version != "" {
		return hadoop.Hadoop3, version, nil
	}
	// Hadoop 3.1 added this method. It throws unless resource profiles are enabled.
	_, err := s.call(ctx, "getResourceProfiles", nil)
	if hadoop.IsException(err, "RpcNoSuchMethodException") {
		return hadoop.Hadoop2, "", nil
	}
	return hadoop.Hadoop3, "", filterRetryable(err)
}

func (s *Scheduler) fetchVersion(ctx context.Context) string {
	for _, root := range listRMWebURLs(s.Site) {
		var info struct{ ResourceManagerVersion string }
		ctx, cancel := submitter.WithShortTimeout(ctx)
		err := s.web.getJSON(ctx, root+"/ws/v1/cluster/info", "clusterInfo", &info)
		if cancel(); err == nil {
			return info.ResourceManagerVersion
		}
	}
	return ""
}
