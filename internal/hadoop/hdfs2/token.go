package hdfs2

import (
	"context"
	"fmt"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/ipc9"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// Token is a delegation token, with which a job's containers authenticate as the user. It is a secret.
type Token struct {
	Identifier []byte `json:"-"`
	Password   []byte `json:"-"`
	Kind       string
	Service    string // also its alias among a job's credentials
}

// Format prints only Kind and Service, so that the secret is never logged.
func (t Token) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s for %s", t.Kind, t.Service) }

// DelegationToken requests a new token that the principal renewer may renew.
func (f *FS) DelegationToken(ctx context.Context, renewer string) (Token, error) {
	service := "ha-hdfs:" + f.service.authority
	if !f.service.logical {
		var err error
		if service, err = ipc9.ResolveTokenService(ctx, f.opts.Site, f.service.addresses[0]); err != nil {
			return Token{}, err
		}
	}
	reply, err := f.call(ctx, "getDelegationToken", pb.New().String(1, renewer))
	if err != nil {
		return Token{}, fmt.Errorf("get a delegation token for %s: %w", f.URI(), err)
	}
	if !reply.Has(1) {
		return Token{}, fault.New(fault.Authentication, "%s issues no delegation tokens", f.URI()).
			WithHint("check that HDFS, like the ResourceManager, uses Kerberos")
	}
	token := reply.Message(1)
	return Token{Identifier: token.Bytes(1), Password: token.Bytes(2), Kind: token.String(3), Service: service}, reply.Err()
}
