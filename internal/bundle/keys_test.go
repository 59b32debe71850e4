package bundle_test

import (
	"testing"

	"github.com/jobdrop/jobdrop/internal/fault"
)

func TestExplicitDateSetsItsParts(t *testing.T) {
	const output = "\noutput = '/${jobdrop.year}/${jobdrop.month}/${jobdrop.day}/${jobdrop.date}'"
	for keys, expected := range map[string]string{
		`jobdrop.date = 2025-03-04`:                       "/2025/03/04/2025-03-04",
		`jobdrop.date = 20250304`:                         "/2025/03/04/20250304",
		"jobdrop.date = '2025-3-4'\nday_offset = -1":      "/2025/03/04/2025-3-4",
		"jobdrop.date = '${my.day}'\nmy.day = 2025-03-04": "/2025/03/04/2025-03-04",
		"jobdrop.date = 2025-03-04\njobdrop.day = 'all'":  "/2025/03/all/2025-03-04",
		`jobdrop.date = "${jobdrop.year}-12-31"`:          "/2027/12/31/2027-12-31",
		`jobdrop.date = "${jobdrop.year}${jobdrop.day}"`:  "/2027/01/02/202702",
	} {
		if actual := resolveValidJob(t, newOptions(), "job.toml", keys+output).Output; actual != expected {
			t.Errorf("%s: output = %s, expected %s", keys, actual, expected)
		}
	}
	for _, date := range []string{"'03/04/2025'", "2025-02-30", "'latest'"} {
		_, err := resolveText(newOptions(), "job.toml", "jobdrop.date = "+date+output)
		assertFault(t, err, fault.BadDescriptor, "line 1: jobdrop.date", "YYYY-MM-DD")
	}
	assertRawValues(t, resolveValidJob(t, newOptions(), "job.toml", "jobdrop.date = 'latest'").Conf, "jobdrop.date=latest")
}

func TestTopLevelKeysCaptureNoJobProperty(t *testing.T) {
	const written = `<configuration><property><name>allow_empty_input</name><value>mine</value><source>programmatically</source></property>
		<property><name>allow_failed_job</name><value>mine</value><source>programmatically</source></property></configuration>`
	for _, test := range []struct {
		file, text, expectedProperty string
		expectedOption               bool
	}{
		{"job.toml", "allow_empty_input = true", "", true},
		{"job.properties", "allow_empty_input=true", "", true},
		{"job.xml", buildXML("allow_empty_input=true"), "", true},
		{"job.toml", "[conf]\nallow_empty_input = true", "true", false},
		{"job.toml", "allow_empty_input = true\n[conf]\nallow_empty_input = 'mine'", "mine", true},
		{"job.xml", written, "mine", false},
		{"job.xml", buildXML("fs.trash.interval=0", "io.seqfile.compress.blocksize=1000000", "allow_empty_input=true"), "true", false},
	} {
		job := resolveValidJob(t, newOptions(), test.file, test.text)
		if property := job.Conf.Get("allow_empty_input"); property != test.expectedProperty || job.AllowEmptyInput != test.expectedOption {
			t.Errorf("%s: property = %q, option = %t", test.text, property, job.AllowEmptyInput)
		}
	}
}
