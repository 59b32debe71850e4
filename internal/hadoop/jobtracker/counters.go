package jobtracker

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/writable"
)

var hadoop2Groups = map[string]string{
	"FileSystemCounters":                             "org.apache.hadoop.mapreduce.FileSystemCounter",
	"org.apache.hadoop.mapred.Task$Counter":          "org.apache.hadoop.mapreduce.TaskCounter",
	"org.apache.hadoop.mapred.JobInProgress$Counter": "org.apache.hadoop.mapreduce.JobCounter",

	"org.apache.hadoop.mapred.FileInputFormat$Counter":                "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter",
	"org.apache.hadoop.mapreduce.lib.input.FileInputFormat$Counter":   "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter",
	"org.apache.hadoop.mapred.FileOutputFormat$Counter":               "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter",
	"org.apache.hadoop.mapreduce.lib.output.FileOutputFormat$Counter": "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter",
}

func addCounter(counters hadoop.Counters, group, name string, value int64) {
	group = cmp.Or(hadoop2Groups[group], group)
	if counters[group] == nil {
		counters[group] = map[string]int64{}
	}
	counters[group][name] += value
}

// readCounters reads Counters in their RPC encoding.
func readCounters(r *writable.Reader) hadoop.Counters {
	counters := hadoop.Counters{}
	r.ReadRepeated(int(r.Int32()), func() {
		group := r.Text()
		r.Text() // display name
		r.ReadRepeated(r.VInt(), func() {
			name := r.Text()
			if r.Bool() {
				r.Text() // display name
			}
			addCounter(counters, group, name, r.VLong())
		})
	})
	return counters
}

// compactItemPattern matches a group's start or a counter in
// {(group)(display name)[(counter)(display name)(value)]...}...
var compactItemPattern = regexp.MustCompile(`(?s)([{[])\(((?:[^\\)]|\\.)*)\)\((?:[^\\)]|\\.)*\)(?:\((-?\d+)\)\])?`)

// parseCounters parses the compact encoding of history files.
func parseCounters(compact string) (hadoop.Counters, error) {
	counters, group := hadoop.Counters{}, ""
	for _, item := range compactItemPattern.FindAllStringSubmatch(compact, -1) {
		if item[1] == "{" {
			group = unescapeValue(item[2])
			continue
		}
		value, err := strconv.ParseInt(item[3], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("parse the value of counter %s: %w", item[2], err)
		}
		addCounter(counters, group, unescapeValue(item[2]), value)
	}
	return counters, nil
}
