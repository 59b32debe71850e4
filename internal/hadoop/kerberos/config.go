package kerberos

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"github.com/jobdrop/jobdrop/internal/bom"
	"github.com/jobdrop/jobdrop/internal/fault"
)

const maxIncludeDepth = 8

// sessionCiphers are the ciphers whose message tokens follow RFC 4121.
var sessionCiphers = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

var (
	// Only these settings are kept, because gokrb5 rejects common values of others, such as dns_canonicalize_hostname
	// = fallback.
	usedDefaultPattern = regexp.MustCompile(`^(default_realm|dns_lookup_kdc|udp_preference_limit|clockskew|ticket_lifetime)\s*=`)
	// The file names that MIT Kerberos reads from an includedir.
	includedNamePattern = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
)

// profile holds the lines of each section of krb5.conf and of its included files, which gokrb5 would ignore.
type profile map[string][]string

func loadConfig(path string) (*config.Config, error) {
	path = cmp.Or(path, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	cfg, err := parseConfig(path)
	if err != nil {
		return nil, fault.New(fault.Authentication, "cannot use the Kerberos configuration %s: %v", path, err).
			WithHint("copy krb5.conf from a node of the cluster")
	}
	cfg.LibDefaults.DefaultTGSEnctypeIDs = sessionCiphers
	cfg.LibDefaults.DefaultTktEnctypeIDs = append(slices.Clone(sessionCiphers), etypeID.RC4_HMAC)
	return cfg, nil
}

func parseConfig(path string) (*config.Config, error) {
	sections := profile{}
	if err := sections.readFile(path, 0); err != nil {
		return nil, err
	}
	defaults := slices.DeleteFunc(sections["[libdefaults]"], func(line string) bool { return !usedDefaultPattern.MatchString(line) })
	slices.Reverse(defaults) // MIT uses the first value of a key, gokrb5 the last
	cfg, err := config.NewFromString(strings.Join(slices.Concat(
		[]string{"[libdefaults]", "dns_lookup_kdc = true"}, defaults,
		[]string{"[realms]"}, sections["[realms]"],
		[]string{"[domain_realm]"}, sections["[domain_realm]"]), "\n"))
	if _, isIgnorable := errors.AsType[config.UnsupportedDirective](err); isIgnorable {
		return cfg, nil
	}
	return cfg, err
}

func (p profile) readFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return errors.New("its includes form a loop")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	section := ""
	for line := range strings.Lines(string(bom.Decode(data))) {
		line = strings.TrimSpace(line)
		switch word, rest, _ := strings.Cut(line, " "); {
		case word == "include":
			err = p.readFile(strings.TrimSpace(rest), depth+1)
		case word == "includedir":
			err = p.readDir(strings.TrimSpace(rest), depth+1)
		case strings.HasPrefix(line, "["):
			section = word
		default:
			p[section] = append(p[section], line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p profile) readDir(dir string, depth int) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedNamePattern.MatchString(entry.Name()) {
			err = p.readFile(filepath.Join(dir, entry.Name()), depth)
		}
	}
	return err
}
