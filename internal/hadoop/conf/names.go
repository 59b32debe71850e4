package conf

var renamed = map[string]string{}

// Canonical returns the name that Hadoop 2 and 3 use for a property.
func Canonical(name string) string {
	if current, ok := renamed[name]; ok {
		return current
	}
	return name
}
