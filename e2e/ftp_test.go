package e2e_test

import (
	"fmt"
	"path/filepath"
	"testing"
)

// ftpRecipe is the script of docs/drops.md. The test's vsftpd is anonymous, so curl's -n is left out.
const ftpRecipe = `url=$FTP
curl -sS -Q '-*DELE wordcount.succeeded' -Q '-*DELE wordcount.failed' -o /dev/null "$url/"
curl -sS -T '{wordcount.jar,wordcount.job.toml}' "$url/"
until curl -s -o flag "$url/wordcount.succeeded" || curl -s -o flag "$url/wordcount.failed"; do sleep 1; done
curl -sS -O "$url/wordcount.receipt.json"
grep -qx state=succeeded flag
`

func TestFTPRecipeReadsItsOwnReceipt(t *testing.T) {
	t.Parallel()
	h := newUploadHost(t, getDefaultCluster(t))
	h.writeHDFSFile("in", "a\n")
	h.startDaemon()
	s := h.newSender(t)
	for _, upload := range []struct{ descriptor, expectedState string }{
		{tokenizerKeys + "input = 'in'\noutput = 'out'\n", "succeeded"},
		{"mapper =", "rejected"},
	} {
		s.writeLocalFiles(files{"wordcount.jar": s.readExamplesJar(), "wordcount.job.toml": upload.descriptor})
		err := s.startScript(nil, `timeout "$1" sh -ec "$2"`, fmt.Sprint(waitTimeout.Seconds()), ftpRecipe).wait()
		receipt := readFile(t, filepath.Join(s.homeDir, "wordcount.receipt.json"))
		if (err == nil) != (upload.expectedState == "succeeded") || !containsAll(receipt, `"state": "`+upload.expectedState) {
			t.Fatalf("expected %s; the recipe returned %v and downloaded %s", upload.expectedState, err, receipt)
		}
	}
}
