package jobclass

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/classfile"
)

// libraryTable describes Hadoop's own classes, which bundles do not contain. A test compares it with the jars of
// both generations.
//
//go:embed library.txt
var libraryTable string

// library holds one generation's classes, by name. They have no code, and no method except checkOutputSpecs.
type library map[string]*classfile.Class

var loadLibraries = sync.OnceValues(func() (hadoop1, hadoop3 library) {
	hadoop1, hadoop3 = library{}, library{}
	for line := range strings.Lines(libraryTable) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		generations, row, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		class := parseRow(row)
		if strings.Contains(generations, "1") {
			hadoop1[class.Name] = class
		}
		if strings.Contains(generations, "3") {
			hadoop3[class.Name] = class
		}
	}
	return hadoop1, hadoop3
})

var kindFlags = map[string]classfile.Flags{"abstract": classfile.Abstract, "interface": classfile.Abstract | classfile.Interface}

func parseRow(row string) *classfile.Class {
	fields := strings.Split(row, " ")
	supertypes := strings.Split(strings.ReplaceAll(fields[2], "~", hadoopPackage), ",")
	class := &classfile.Class{
		Name:       hadoopPackage + fields[0],
		Flags:      kindFlags[fields[1]],
		Super:      supertypes[0],
		Interfaces: supertypes[1:],
		Signature:  strings.ReplaceAll(strings.TrimPrefix(fields[3], "-"), "~", "org/apache/hadoop/"),
	}
	for _, name := range fields[4:] {
		class.Methods = append(class.Methods, &classfile.Method{Name: name})
	}
	return class
}

// getLibraries returns the library of generation and that of the other generation. Hadoop 2 uses the library of Hadoop 3.
func getLibraries(generation hadoop.Generation) (own, other library) {
	hadoop1, hadoop3 := loadLibraries()
	if generation == hadoop.Hadoop1 {
		return hadoop1, hadoop3
	}
	return hadoop3, hadoop1
}

// isHadoopClass reports whether class is in one of Hadoop's own packages. The examples, HBase and Hive share the
// prefix but are excluded.
func isHadoopClass(class string) bool {
	rest, ok := strings.CutPrefix(class, hadoopPackage)
	project, _, _ := strings.Cut(rest, ".")
	return ok && slices.Contains([]string{"conf", "fs", "io", "mapred", "mapreduce", "streaming", "typedbytes", "util"}, project)
}

func isJDKClass(class string) bool {
	return strings.HasPrefix(class, "java.") || strings.HasPrefix(class, "javax.")
}

// writableByJDKType maps the JDK classes that users mistake for key and value types to the Writable to use instead.
var writableByJDKType = map[string]string{
	"java.lang.String": "Text", "java.lang.Integer": "IntWritable", "java.lang.Long": "LongWritable",
	"java.lang.Double": "DoubleWritable", "java.lang.Float": "FloatWritable", "java.lang.Boolean": "BooleanWritable",
}
