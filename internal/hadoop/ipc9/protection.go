package ipc9

import (
	"slices"
	"strings"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/kerberos"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

const protectionKey = "hadoop.rpc.protection"

// Protection is a SASL quality of protection. The values are its bits on the wire.
type Protection byte

// Each level includes those before it.
const (
	Authentication Protection = 1 << iota
	Integrity
	Privacy
)

var protectionNames = []string{Authentication: "authentication", Integrity: "integrity", Privacy: "privacy"}

// String returns the level's name in Hadoop's properties.
func (p Protection) String() string { return protectionNames[p] }

// GetMinProtection returns the weakest level that property key lists, or 0 if it is not set.
func GetMinProtection(site *conf.Conf, key string) (Protection, error) {
	var minLevel Protection
	for _, name := range site.List(key) {
		level := Protection(max(slices.Index(protectionNames, strings.ToLower(name)), 0))
		if level == 0 {
			return 0, fault.New(fault.BadConfig, "%s has the unknown level %q", key, name).
				WithHint("use authentication, integrity or privacy")
		}
		if minLevel == 0 || level < minLevel {
			minLevel = level
		}
	}
	return minLevel, nil
}

// chooseProtection returns the strongest level in offered, or an error if that is below the site's minimum.
func (c *conn) chooseProtection(offered Protection) (Protection, error) {
	minLevel, err := GetMinProtection(c.client.opts.Site, protectionKey)
	if err != nil {
		return 0, err
	}
	minLevel = max(minLevel, Authentication)
	for level := Privacy; level >= minLevel; level >>= 1 {
		if offered&level != 0 {
			return level, nil
		}
	}
	return 0, fault.New(fault.Authentication, "%s asks for %v, which %v does not offer", protectionKey, minLevel, c).
		WithHint("use the same site files as the cluster")
}

// protectedStream wraps a stream of frames, signed or encrypted, in SASL frames. It neither sends nor accepts
// unprotected data.
type protectedStream struct {
	conn          *conn
	plain         stream
	session       *kerberos.Session
	seal          bool
	maxChunkBytes int // the largest message that the server unwraps
	unread        []byte
}

func (s *protectedStream) Write(data []byte) (int, error) {
	var frames []byte
	for chunk := range slices.Chunk(data, s.maxChunkBytes) {
		token, err := s.session.Wrap(chunk, s.seal)
		if err != nil {
			return 0, err
		}
		frames = append(frames, s.conn.encodeSASLFrame(pb.New().Int(2, saslWrap).Bytes(3, token))...)
	}
	if _, err := s.plain.Write(frames); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (s *protectedStream) Read(buffer []byte) (int, error) {
	for len(s.unread) == 0 {
		token, err := readSASL(s.plain, saslWrap)
		if err != nil {
			return 0, err
		}
		if s.unread, err = s.session.Unwrap(token, s.seal); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
