package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jobdrop/jobdrop/internal/bundle"
	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/require"
)

// loadReceiptSchema compiles docs/receipt.schema.json, with undocumented fields forbidden.
var loadReceiptSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	text, err := os.ReadFile("../docs/receipt.schema.json")
	if err != nil {
		return nil, err
	}
	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	schema.(map[string]any)["additionalProperties"] = false
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("receipt.json", schema); err != nil {
		return nil, err
	}
	return compiler.Compile("receipt.json")
})

// readReceipt returns the receipt of name after validating it against the schema, or an empty one if there is none.
func (s *testService) readReceipt(name string) *bundle.Receipt {
	s.t.Helper()
	receipt := &bundle.Receipt{}
	text, err := os.ReadFile(s.getDropPath(name + ".receipt.json"))
	if os.IsNotExist(err) {
		return receipt
	}
	require.NoError(s.t, err)
	if err := require.Value(loadReceiptSchema())(s.t).Validate(require.Value(jsonschema.UnmarshalJSON(bytes.NewReader(text)))(s.t)); err != nil {
		s.t.Fatalf("%v in\n%s", err, text)
	}
	require.NoError(s.t, json.Unmarshal(text, receipt))
	return receipt
}

func formatReceipt(r *bundle.Receipt) string {
	summary := *r
	summary.Counters = nil
	text, _ := summary.EncodeJSON() // it was read from JSON
	return string(text)
}

// waitForReceipt polls the receipt of name until isExpected returns true.
func (s *testService) waitForReceipt(name string, isExpected func(*bundle.Receipt) bool) (receipt *bundle.Receipt) {
	s.t.Helper()
	waitUntil(s.t, func() string {
		s.requireDaemonAlive()
		if receipt = s.readReceipt(name); !isExpected(receipt) {
			return name + " still has the receipt " + formatReceipt(receipt)
		}
		return ""
	})
	return receipt
}

// waitForReason waits for the state waiting with all substrings in the reason. Earlier final states are ignored.
func (s *testService) waitForReason(name string, substrings ...string) {
	s.t.Helper()
	s.waitForReceipt(name, func(r *bundle.Receipt) bool { return r.State == bundle.Waiting && containsAll(r.Reason, substrings...) })
}

// waitForState waits for a state that is not final, with all substrings in its reason. It fails if the run ends first.
func (s *testService) waitForState(name string, state bundle.State, substrings ...string) *bundle.Receipt {
	s.t.Helper()
	receipt := s.waitForReceipt(name, func(r *bundle.Receipt) bool {
		return r.State.IsFinal() || r.State == state && containsAll(r.Reason, substrings...)
	})
	if receipt.State != state {
		s.t.Fatalf("%s: expected the state %s with the reason %q before the end: %s", name, state, substrings, formatReceipt(receipt))
	}
	return receipt
}

func containsAll(text string, substrings ...string) bool {
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			return false
		}
	}
	return true
}

// readFlags returns the contents of the existing flags of name, by suffix.
func (s *testService) readFlags(name string) map[string]string {
	s.t.Helper()
	found := map[string]string{}
	for _, suffix := range []string{".succeeded", ".failed"} {
		if text, err := os.ReadFile(s.getDropPath(name + suffix)); !os.IsNotExist(err) {
			found[suffix] = string(require.Value(text, err)(s.t))
		}
	}
	return found
}

// waitForFinalReceipt polls for a flag, as the manual recommends, and returns the matching receipt.
func (s *testService) waitForFinalReceipt(name string) (receipt *bundle.Receipt) {
	s.t.Helper()
	var flags map[string]string
	s.waitForReceipt(name, func(*bundle.Receipt) bool {
		if flags = s.readFlags(name); len(flags) == 0 {
			return false
		}
		// A daemon that was killed just after it wrote a flag removes it and writes it again.
		receipt = s.readReceipt(name)
		return maps.Equal(flags, s.readFlags(name))
	})
	suffix := ".failed"
	if receipt.State == bundle.Succeeded {
		suffix = ".succeeded"
	}
	if expected := fmt.Sprintf("state=%s\njob_id=%s\n", receipt.State, receipt.JobID); len(flags) != 1 || !strings.HasPrefix(flags[suffix], expected) {
		s.t.Fatalf("the flags %q do not match %s", flags, formatReceipt(receipt))
	}
	return receipt
}

// deleteFlags deletes a name's flags, as a sender does before it uploads again.
func (s *testService) deleteFlags(name string) {
	_, _ = os.Remove(s.getDropPath(name+".succeeded")), os.Remove(s.getDropPath(name+".failed"))
}

func (s *testService) waitForSuccess(name string) *bundle.Receipt {
	s.t.Helper()
	receipt := s.waitForFinalReceipt(name)
	if receipt.State != bundle.Succeeded {
		s.t.Fatalf("%s did not succeed: %s", name, formatReceipt(receipt))
	}
	return receipt
}

// waitForError waits for the final receipt, and checks its state, its code, and that its message and hint contain all substrings.
func (s *testService) waitForError(name string, state bundle.State, code fault.Code, substrings ...string) *bundle.Receipt {
	s.t.Helper()
	receipt := s.waitForFinalReceipt(name)
	if receipt.State != state || receipt.Error.Code != code || !containsAll(receipt.Error.Error(), substrings...) {
		s.t.Errorf("%s: expected %s, %s, %q; got %s", name, state, code, substrings, formatReceipt(receipt))
	}
	return receipt
}

// waitForJobID returns the receipt of name once a run later than previousRun has a job. It fails if that run ends first.
func (s *testService) waitForJobID(name string, previousRun int64) *bundle.Receipt {
	s.t.Helper()
	receipt := s.waitForReceipt(name, func(r *bundle.Receipt) bool {
		return (r.Run > previousRun || previousRun == 0) && (r.JobID != "" || r.State.IsFinal())
	})
	if receipt.State.IsFinal() {
		s.t.Fatalf("%s has ended, expected an active job: %s", name, formatReceipt(receipt))
	}
	return receipt
}
