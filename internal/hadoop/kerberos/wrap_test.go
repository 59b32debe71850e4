package kerberos

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/jobdrop/jobdrop/internal/require"
)

var testKey = types.EncryptionKey{KeyType: etypeID.AES256_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{7}, 32)}

const testMessage = "a reply from the server"

// buildServerToken returns a service token with sequence number 5, rotated by rotation bytes as Windows does.
func buildServerToken(t testing.TB, sealed bool, rotation int) []byte {
	t.Helper()
	signed := gssapi.WrapToken{Flags: flagFromAcceptor, EC: 12, SndSeqNum: 5, Payload: []byte(testMessage)}
	require.NoError(t, signed.SetCheckSum(testKey, keyusage.GSSAPI_ACCEPTOR_SEAL))
	token := require.Value(signed.Marshal())(t)
	if sealed {
		header := encodeWrapHeader(flagFromAcceptor|flagSealed, 5)
		data := require.Value(crypto.GetEncryptedData(slices.Concat([]byte(testMessage), header), testKey, keyusage.GSSAPI_ACCEPTOR_SEAL, 0))(t)
		token = append(header, data.Cipher...)
	}
	binary.BigEndian.PutUint16(token[6:], uint16(rotation))
	cut := len(token) - rotation
	return slices.Concat(token[:headerSize], token[cut:], token[headerSize:cut])
}

func TestUnwrap(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		for _, rotation := range []int{0, 28} {
			s, token := &Session{key: testKey, receiveSequence: 5}, buildServerToken(t, sealed, rotation)
			if actual, err := s.Unwrap(token, sealed); string(actual) != testMessage {
				t.Errorf("sealed %v, rotated by %d: actual %q, %v", sealed, rotation, actual, err)
			}
			if _, err := s.Unwrap(token, sealed); err == nil {
				t.Error("a repeated token was accepted")
			}
		}
		if _, err := (&Session{key: testKey, receiveSequence: 5}).Unwrap(buildServerToken(t, !sealed, 0), sealed); err == nil {
			t.Error("a token with the wrong protection level was accepted")
		}
	}
}

func TestWrapStaysWithinItsOverhead(t *testing.T) {
	for cipher, size := range map[int32]int{etypeID.AES128_CTS_HMAC_SHA1_96: 16, etypeID.AES256_CTS_HMAC_SHA384_192: 32} {
		s := &Session{key: types.EncryptionKey{KeyType: cipher, KeyValue: testKey.KeyValue[:size]}}
		token, err := s.Wrap([]byte(testMessage), true)
		if err != nil || len(token) > len(testMessage)+WrapOverhead || bytes.Contains(token, []byte(testMessage)) {
			t.Errorf("cipher %d returned %q, %v", cipher, token, err)
		}
	}
}

func FuzzServerTokens(f *testing.F) {
	f.Add(buildServerToken(f, false, 0), false)
	f.Add(buildServerToken(f, true, 28), true)
	f.Add(buildServerToken(f, true, 0)[:headerSize+3], true)
	f.Fuzz(func(t *testing.T, token []byte, sealed bool) {
		s := &Session{key: testKey, ticketKey: testKey, receiveSequence: 5}
		if s.Establish(token) == nil {
			t.Errorf("%x was accepted as an AP-REP token", token)
		}
		if actual, err := s.Unwrap(token, sealed); err == nil && string(actual) != testMessage {
			t.Errorf("%x was accepted as %q", token, actual)
		}
	})
}
