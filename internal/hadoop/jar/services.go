package jar

import "strings"

// ListProviders returns the classes that the jars register for a service interface, as java.util.ServiceLoader reads them.
func (p *Classpath) ListProviders(service string) (classes []string, err error) {
	for r, err := range p.listRoots {
		if err != nil {
			return nil, err
		}
		name := r.dirPrefix + "META-INF/services/" + service
		if !r.hasEntry(name) {
			continue
		}
		content, err := r.readEntry(name)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(content)) {
			line, _, _ = strings.Cut(line, "#")
			classes = append(classes, strings.Fields(line)...)
		}
	}
	return classes, nil
}
