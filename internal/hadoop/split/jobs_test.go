package split

import (
	"strconv"
	"strings"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/hpath"
)

// job is a generated case.
type job struct {
	conf     *conf.Conf
	inputs   []string
	multiple bool
}

const unclosedSet = "[a"

// generatePattern returns a glob that usually matches name, often other paths too, and occasionally nothing.
func (g generator) generatePattern(root, name string) string {
	var levels []string
	for level := range strings.SplitSeq(strings.TrimPrefix(name, root+"/"), "/") {
		quoted, runes := hpath.QuotePattern(level), []rune(level)
		levels = append(levels, pick(g, quoted, quoted, quoted, quoted, "*",
			hpath.QuotePattern(string(runes[:1]))+"*",
			"?"+hpath.QuotePattern(string(runes[1:])),
			"{"+strings.ReplaceAll(quoted, ",", `\,`)+",a{b,.b},part-*}",
			pick(g, "[a-d]*", "[!a]*", "[^_.]*", "*.{gz,bz2}", "*/*", quoted+"/.", "a/../"+quoted, "a}", unclosedSet)))
	}
	pattern := strings.Join(levels, "/")
	if g.oneIn(8) {
		pattern = "{" + pattern + "," + pick(g, "*/a*", "*/{b,data}", "{a,b}/*") + "}"
	}
	return root + "/" + pattern + pick(g, "", "", "", "/")
}

func (g generator) generateFormat(gen hadoop.Generation, newAPI, lines bool) string {
	for {
		class := pick(g, "TextInputFormat", "TextInputFormat", "KeyValueTextInputFormat", "FixedLengthInputFormat",
			"SequenceFileInputFormat", pick(g, "SequenceFileAsTextInputFormat", "SequenceFileAsBinaryInputFormat", "SequenceFileInputFilter"),
			"NLineInputFormat", "NLineInputFormat", "StreamInputFormat", "AutoInputFormat")
		switch {
		case class == "StreamInputFormat" && newAPI:
			class = "org.apache.hadoop.streaming.mapreduce." + class
		case newAPI:
			class = newPackage + class
		case class == "StreamInputFormat" || class == "AutoInputFormat":
			class = "org.apache.hadoop.streaming." + class
		case class == "NLineInputFormat":
			class = oldPackage + "lib." + class
		default:
			class = oldPackage + class
		}
		if rule, known := GetRule(class, gen); known && (lines || !rule.byLines) {
			return class
		}
	}
}

// generateJob returns a job over the files below root. They have content if lines is set.
func (g generator) generateJob(t *tree, root, uri string, gen hadoop.Generation, blockSize int64, lines bool) job {
	newAPI := g.oneIn(2)
	j := job{conf: newConf("mapred.mapper.new-api", strconv.FormatBool(newAPI), "fs.defaultFS", uri), multiple: g.oneIn(6)}
	setRandomly := func(n int, key string, values ...int64) {
		if g.oneIn(n) {
			j.conf.Set(key, strconv.FormatInt(pick(g, values...), 10))
		}
	}
	setRandomly(3, minSizeKey, 0, blockSize/3, blockSize*3/2, blockSize*5/2)
	setRandomly(2, maxSizeKey, blockSize/7, blockSize/2, blockSize*2)
	setRandomly(2, mapsKey, 0, 1, 3, 40)
	setRandomly(2, linesKey, 0, 2, 7)
	setRandomly(8, maxHostsKey, 0, 2)
	j.conf.Set(recursiveKey, strconv.FormatBool(g.oneIn(2)))
	j.conf.Set(ignoreDirsKey, strconv.FormatBool(g.oneIn(3)))
	if g.oneIn(5) {
		j.conf.Set(codecsKey, codecPackage+pick(g, "GzipCodec", "BZip2Codec", "DefaultCodec"))
	}

	all := t.walk(root)[1:]
	var qualified, formats, mappers []string
	for range pick(g, 1, 1, 1, 2, 3) {
		input := g.generatePattern(root, pick(g, all...).Path)
		j.inputs, qualified = append(j.inputs, input), append(qualified, uri+input)
		mapper := oldPackage + "lib." + pick(g, "IdentityMapper", "InverseMapper")
		if newAPI {
			mapper = "org.apache.hadoop.mapreduce." + pick(g, "Mapper", "lib.map.InverseMapper")
		}
		name := pick(g, "", uri) + hpath.QuotePattern(pick(g, all...).Path)
		if strings.Contains(name, ",") {
			name = root + "/*"
		}
		if formats = append(formats, name+";"+g.generateFormat(gen, newAPI, lines)); !g.oneIn(3) {
			mappers = append(mappers, name+";"+mapper)
		}
	}
	key, delegating := "mapred.input.format.class", oldPackage+"lib.DelegatingInputFormat"
	if newAPI {
		key, delegating = "mapreduce.job.inputformat.class", newPackage+"DelegatingInputFormat"
	}
	if !j.multiple {
		j.conf.Set(key, g.generateFormat(gen, newAPI, lines))
		j.conf.Set("mapreduce.input.fileinputformat.inputdir", hpath.JoinList(qualified))
		return j
	}
	j.conf.Set(key, delegating)
	j.conf.Set(formatsKey, strings.Join(formats, ","))
	if mappers != nil {
		j.conf.Set(mappersKey, strings.Join(mappers, ","))
	}
	return j
}
