package submitter_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobdrop/jobdrop/internal/hadoop/submitter"
)

type jsonCounter struct {
	Name  string
	Value int64
}

type jsonGroup struct {
	Counter  []jsonCounter
	Progress float64
}

func TestDecodeJSON(t *testing.T) {
	oneCounter := []jsonGroup{{Counter: []jsonCounter{{"2027", 1 << 40}}, Progress: 0.5}}
	for body, expected := range map[string][]jsonGroup{
		`{"root":{"group":[{"counter":[{"name":"2027","value":1099511627776}],"progress":0.5}]}}`:  oneCounter,
		`{"root":{"group":{"counter":{"name":2027,"value":"1099511627776"},"progress":"5.0E-1"}}}`: oneCounter,
		`{"root":{"group":{"counter":[{"name":true},{"name":1.10},{"name":null}]}}}`:               {{Counter: []jsonCounter{{Name: "true"}, {Name: "1.10"}, {}}}},
		`{"root":{"group":{"counter":""}}}`:                                                        {{}},
		`{"root":""}`:                                                                              nil,
		`{"root":null}`:                                                                            nil,
	} {
		var root struct{ Group []jsonGroup }
		err := submitter.DecodeJSON(strings.NewReader(body), "root", &root)
		if diff := cmp.Diff(expected, root.Group); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", body, err, diff)
		}
	}
	for _, body := range []string{``, `<html>`, `{"other":{}}`, `{"root":{"group":7}}`, `{"root":{"group":{"progress":"half"}}}`, `{"root":{`} {
		if err := submitter.DecodeJSON(strings.NewReader(body), "root", &struct{ Group []jsonGroup }{}); err == nil {
			t.Errorf("%s: expected an error", body)
		}
	}
}

func FuzzDecodeJSON(f *testing.F) {
	f.Add(`{"root":{"counter":{"name":2027,"value":"1"},"progress":"0.5"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var groups []jsonGroup
		if err := submitter.DecodeJSON(strings.NewReader(body), "root", &groups); err == nil && !strings.HasPrefix(strings.TrimSpace(body), "{") {
			t.Errorf("%q was accepted", body)
		}
	})
}
