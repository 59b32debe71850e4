package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Session is the client's end of a GSSAPI security context (RFC 4121). Once it
// is established, one goroutine may Wrap while another Unwraps.
type Session struct {
	ticketKey     types.EncryptionKey
	authenticator types.Authenticator

	key                           types.EncryptionKey
	keyFlag                       byte
	sendSequence, receiveSequence uint64
}

// InitiateSession starts a session with service, and returns the initial token to send to it.
func (l *Login) InitiateSession(ctx context.Context, service string) (*Session, []byte, error) {
	serviceTicket, err := l.getTicket(ctx, service)
	if err != nil {
		return nil, nil, err
	}
	s, token, err := l.createSession(serviceTicket)
	if err != nil {
		return nil, nil, fmt.Errorf("use the ticket for %s: %w", service, err)
	}
	return s, token, nil
}

func (l *Login) createSession(serviceTicket ticket) (*Session, []byte, error) {
	authenticator, err := types.NewAuthenticator(l.realm, l.name)
	if err != nil {
		return nil, nil, err
	}
	// A subkey per session prevents one connection's messages from being replayed on another.
	if err := authenticator.GenerateSeqNumberAndSubKey(serviceTicket.key.KeyType, len(serviceTicket.key.KeyValue)); err != nil {
		return nil, nil, err
	}
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: encodeGSSChecksum()}

	// gokrb5 frames the token, but its own AP-REQ hides the sequence number and has no subkey, so it is replaced.
	token, err := spnego.NewKRB5TokenAPREQ(client.NewWithKeytab("", "", nil, l.config), serviceTicket.Ticket, serviceTicket.key, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	if token.APReq, err = messages.NewAPReq(serviceTicket.Ticket, serviceTicket.key, authenticator); err != nil {
		return nil, nil, err
	}
	types.SetFlag(&token.APReq.APOptions, flags.APOptionMutualRequired)
	encoded, err := token.Marshal()
	return &Session{ticketKey: serviceTicket.key, authenticator: authenticator, key: authenticator.SubKey, sendSequence: uint64(authenticator.SeqNumber)}, encoded, err
}

// encodeGSSChecksum returns the authenticator checksum of RFC 4121, 4.1.1, with no channel binding.
func encodeGSSChecksum() []byte {
	const bindingSize = 16
	field := append(binary.LittleEndian.AppendUint32(nil, bindingSize), make([]byte, bindingSize)...)
	return binary.LittleEndian.AppendUint32(field,
		gssapi.ContextFlagMutual|gssapi.ContextFlagSequence|gssapi.ContextFlagConf|gssapi.ContextFlagInteg)
}

var errMutualAuthFailed = errors.New("mutual authentication failed: the server did not prove that it holds the service key")

// Establish verifies the service's AP-REP token, which proves that it holds the service key.
func (s *Session) Establish(response []byte) error {
	var token spnego.KRB5Token
	if token.Unmarshal(response) != nil || !token.IsAPRep() {
		return errMutualAuthFailed
	}
	plain, err := decrypt(s.ticketKey, token.APRep.EncPart.Cipher, keyusage.AP_REP_ENCPART)
	var reply messages.EncAPRepPart
	if err != nil || reply.Unmarshal(plain) != nil ||
		reply.CTime.Unix() != s.authenticator.CTime.Unix() || reply.Cusec != s.authenticator.Cusec {
		return errMutualAuthFailed
	}
	s.receiveSequence = uint64(uint32(reply.SequenceNumber))
	if len(reply.Subkey.KeyValue) > 0 {
		s.key, s.keyFlag = reply.Subkey, flagAcceptorKey
	}
	return nil
}

// decrypt checks the length of sealed first, because gokrb5 slices it without a bounds check.
func decrypt(key types.EncryptionKey, sealed []byte, usage uint32) ([]byte, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	if len(sealed) <= cipher.GetConfounderByteSize()+cipher.GetHMACBitLength()/8 {
		return nil, errInvalidToken
	}
	return cipher.DecryptMessage(key.KeyValue, sealed, usage)
}
