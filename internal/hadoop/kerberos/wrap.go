package kerberos

import (
	"bytes"
	"crypto/hmac"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
)

// A wrap token (RFC 4121, 4.2.6.2) starts with this header:
//
//	05 04 | flags | ff | extra count (2) | rotation (2) | sequence number (8)
//
// In a signed token, the message and a checksum follow. In a sealed token, the message, any filler and a copy of
// the header follow, encrypted. gokrb5 supports only unrotated signed tokens.
const (
	headerSize = 16

	flagFromAcceptor = 1
	flagSealed       = 2
	flagAcceptorKey  = 4
)

// WrapOverhead is the maximum number of bytes that Wrap adds to a message.
const WrapOverhead = 2*headerSize + 16 + 24

var errInvalidToken = errors.New("a protected message is corrupt, replayed or out of order")

func encodeWrapHeader(flags byte, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, 0, 0, 0, 0}, sequence)
}

func (s *Session) getTokenFlags(seal bool) byte {
	if seal {
		return s.keyFlag | flagSealed
	}
	return s.keyFlag
}

// Wrap signs message or, if seal is true, encrypts it.
func (s *Session) Wrap(message []byte, seal bool) ([]byte, error) {
	cipher, err := crypto.GetEtype(s.key.KeyType)
	if err != nil {
		return nil, err
	}
	header := encodeWrapHeader(s.getTokenFlags(seal), s.sendSequence)
	s.sendSequence++
	covered := slices.Concat(message, header)
	if seal {
		_, sealed, err := cipher.EncryptMessage(s.key.KeyValue, covered, keyusage.GSSAPI_INITIATOR_SEAL)
		return append(header, sealed...), err
	}
	sum, err := cipher.GetChecksumHash(s.key.KeyValue, covered, keyusage.GSSAPI_INITIATOR_SEAL)
	binary.BigEndian.PutUint16(header[4:], uint16(len(sum)))
	return slices.Concat(header, message, sum), err
}

// Unwrap verifies the service's next token and returns its message. The token must be encrypted if sealed is true,
// else signed.
func (s *Session) Unwrap(token []byte, sealed bool) ([]byte, error) {
	header := encodeWrapHeader(s.getTokenFlags(sealed)|flagFromAcceptor, s.receiveSequence)
	if len(token) <= headerSize || !bytes.Equal(token[:4], header[:4]) || !bytes.Equal(token[8:headerSize], header[8:]) {
		return nil, errInvalidToken
	}
	s.receiveSequence++
	extra, body := int(binary.BigEndian.Uint16(token[4:])), token[headerSize:]
	if rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body); rotation > 0 {
		body = slices.Concat(body[rotation:], body[:rotation])
	}
	if sealed {
		copy(header[4:6], token[4:6])
		plain, err := decrypt(s.key, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
		if err != nil || len(plain) < extra+headerSize || !bytes.HasSuffix(plain, header) {
			return nil, errInvalidToken
		}
		return plain[:len(plain)-extra-headerSize], nil
	}
	cipher, err := crypto.GetEtype(s.key.KeyType)
	if err != nil || extra > len(body) {
		return nil, errInvalidToken
	}
	message, sum := body[:len(body)-extra], body[len(body)-extra:]
	expected, err := cipher.GetChecksumHash(s.key.KeyValue, slices.Concat(message, header), keyusage.GSSAPI_ACCEPTOR_SEAL)
	if err != nil || !hmac.Equal(sum, expected) {
		return nil, errInvalidToken
	}
	return message, nil
}
