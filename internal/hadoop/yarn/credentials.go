package yarn

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jobdrop/jobdrop/internal/hadoop/hdfs2"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

type tokenSource func(ctx context.Context, renewer string) (hdfs2.Token, error)

// createCredentials returns the encoded credentials for a job's containers. Each job gets new tokens, because the
// ResourceManager cancels them when it finishes.
func (s *Scheduler) createCredentials(ctx context.Context, driver bool) ([]byte, error) {
	if s.Login == nil {
		return encodeCredentials(nil), nil
	}
	sources := []tokenSource{s.FS.DelegationToken}
	if driver {
		sources = append(sources, s.getResourceManagerToken)
		if s.Site.Get(historyPrefix+"address") != "" {
			sources = append(sources, s.getHistoryServerToken)
		}
	}
	renewer := kerberos.ExpandPrincipal(s.Site.Get(principalKey), s.rm.GetActiveAddress())
	tokens := make([]hdfs2.Token, len(sources))
	group, ctx := errgroup.WithContext(ctx)
	for i, source := range sources {
		group.Go(func() (err error) {
			tokens[i], err = source(ctx, renewer)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("get delegation token: %w", err)
	}
	return encodeCredentials(tokens), nil
}

func (s *Scheduler) getResourceManagerToken(ctx context.Context, renewer string) (hdfs2.Token, error) {
	addresses, err := ListAddresses(s.Site)
	if err != nil {
		return hdfs2.Token{}, err
	}
	return s.getDelegationToken(ctx, s.rm, renewer, addresses)
}

// getHistoryServerToken returns the token with which a driver queries its finished child jobs.
func (s *Scheduler) getHistoryServerToken(ctx context.Context, renewer string) (hdfs2.Token, error) {
	addresses := []string{completeAddress(s.Site.Get(historyPrefix+"address"), "", "10020")}
	server := ipc9.New(ipc9.Options{
		Daemon:    "JobHistory server",
		Protocol:  "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB",
		Addresses: addresses,
		Principal: s.Site.Get(historyPrefix + "principal"),
		User:      s.User,
		Login:     s.Login,
		Site:      s.Site,
	})
	defer server.Close()
	return s.getDelegationToken(ctx, server, renewer, addresses)
}

// getDelegationToken requests a token from server and sets its Service, by which Hadoop selects it for a connection.
func (s *Scheduler) getDelegationToken(ctx context.Context, server rpcClient, renewer string, addresses []string) (hdfs2.Token, error) {
	services := make([]string, len(addresses))
	for i, address := range addresses {
		var err error
		if services[i], err = ipc9.ResolveTokenService(ctx, s.Site, address); err != nil {
			return hdfs2.Token{}, err
		}
	}
	reply, err := server.Call(ctx, "getDelegationToken", pb.New().String(1, renewer))
	if err != nil {
		return hdfs2.Token{}, err
	}
	m := reply.Message(1)
	return hdfs2.Token{Identifier: m.Bytes(1), Password: m.Bytes(2), Kind: m.String(3), Service: strings.Join(services, ",")}, reply.Err()
}

// encodeCredentials writes Hadoop's Credentials, with a new secret for the shuffle:
//
//	"HDTS" 0
//	VInt count, each: alias, identifier, password, kind, service
//	VInt count, each: alias, secret
//
// Each item is a VInt length and bytes.
func encodeCredentials(tokens []hdfs2.Token) []byte {
	b := writable.AppendVLong([]byte("HDTS\x00"), int64(len(tokens)))
	for _, token := range tokens {
		for _, item := range []string{token.Service, string(token.Identifier), string(token.Password), token.Kind, token.Service} {
			b = writable.AppendText(b, item)
		}
	}
	b = writable.AppendText(writable.AppendVLong(b, 1), "MapReduceShuffleToken")
	return writable.AppendText(b, rand.Text())
}
