package setup

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// formatVersion is what a file's optional key "version" may say. A file without one is of this version for ever.
const formatVersion = 1

const (
	schemaKey        = "schema"
	subscriptionsKey = "subscriptions"
)

// ParseFile is Parse for a path.
func ParseFile(path string) (*Setup, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads YAML, or JSON. Its error has a line for each mistake, which starts with the source and a line number.
// The files that it names are found beside the source.
func Parse(source string, data []byte) (*Setup, error) {
	p := &parser{
		mistakes:   mistakes{source: source},
		attributes: allAttributes(),
		dir:        filepath.Dir(source),
		budget:     200_000 + 50*len(data),
	}
	text, err := conffile.Text(data)
	if err != nil {
		p.add(0, "%v", err)
		return nil, p.err()
	}
	s := &Setup{source: source}
	isEmpty := true
	lines := map[id]int{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			p.syntax(err, text)
			return nil, p.err()
		}
		isEmpty = isEmpty && isNull(document.Content[0])
		s.resources = append(s.resources, p.document(document.Content[0])...)
	}
	if isEmpty {
		p.add(0, "it is empty: expected tenants, namespaces or topics")
	}
	for _, r := range s.resources {
		if first := lines[r.id]; first != 0 {
			p.add(r.line(""), "the %s is given on line %d too", r, first)
		}
		lines[r.id] = r.line("")
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	s.deployables = p.deployables
	s.hasFunctions = p.hasFunctions
	return s, nil
}

// syntax finds the line where the library names none: on the first, and for an alias.
func (p *parser) syntax(err error, text string) {
	line := 1
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	where, rest, _ := strings.Cut(cause, ": ")
	if number, err := strconv.Atoi(strings.TrimPrefix(where, "line ")); err == nil {
		line = number
		cause = rest
	} else if anchor, ok := strings.CutPrefix(cause, "unknown anchor '"); ok {
		before, _, _ := strings.Cut(text, "*"+strings.TrimSuffix(anchor, "' referenced"))
		line += strings.Count(before, "\n")
	} else if strings.Contains(cause, "control characters") {
		line = 0
	}
	if lines := strings.Split(text, "\n"); line > 0 && line <= len(lines) &&
		strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t") {
		cause = "a tab cannot indent it, only spaces"
	}
	p.add(line, "not YAML: %s", cause)
}

func (p *parser) document(root *yaml.Node) (resources []*resource) {
	var sections []string
	for _, kind := range topKinds() {
		sections = append(sections, kind.section())
	}
	for _, section := range p.pairs(root) {
		switch at := slices.Index(sections, section.key); {
		case at >= 0:
			for _, given := range p.pairs(section.value) {
				if i, err := parseID(topKinds()[at], given.key); err != nil {
					p.add(given.line, "%v", err)
				} else {
					resources = append(resources, p.resource(i, given))
				}
			}
		case section.key == Function.section():
			p.functions(section)
		case section.key == "version":
			if text, ok := p.scalar(section.value, "a number"); ok && text != strconv.Itoa(formatVersion) {
				p.add(section.line, "this release reads version %d of the format, not %s", formatVersion, brief(text))
			}
		case !strings.HasPrefix(section.key, "x-"): // Those are the user's, for anchors.
			p.unknown(section, append(sections, Function.section(), "version"))
		}
	}
	return resources
}

func (p *parser) resource(i id, given pair) *resource {
	r := newResource(i)
	r.lines[""] = given.line
	for _, pair := range p.pairs(given.value) {
		switch {
		case i.kind == Topic && pair.key == schemaKey:
			r.schemas = p.versions(pair.value)
		case i.kind == Topic && pair.key == subscriptionsKey:
			r.subscriptions = p.subscriptions(i, pair)
		case slices.ContainsFunc(p.attributes[i.kind], func(a *attribute) bool { return a.section != "" && a.section == pair.key }):
			for _, inner := range p.pairs(pair.value) {
				p.value(r, pair.key, inner)
			}
		default:
			p.value(r, "", pair)
		}
	}
	return r
}

func (p *parser) value(r *resource, section string, given pair) {
	var known []string
	for _, a := range p.attributes[r.kind] {
		switch {
		case a.section == section && a.key == given.key && !a.suits(r.id):
			p.add(given.line, "a non-persistent topic can have only partitions, grants and a schema")
			return
		case a.section == section && a.key == given.key:
			r.values[a.label()], r.lines[a.label()] = a.form.parse(p, given.value), given.line
			return
		case a.section == section:
			known = append(known, a.key)
		case section == "" && !slices.Contains(known, a.section):
			known = append(known, a.section)
		}
	}
	if r.kind == Topic && section == "" {
		known = append(known, schemaKey, subscriptionsKey)
	}
	isPolicy := func(a *attribute) bool { return a.section == policies && a.key == given.key }
	switch {
	case section == "" && slices.ContainsFunc(p.attributes[r.kind], isPolicy):
		p.add(given.line, "%s belongs under %s", given.key, policies)
	case section == "" && (given.key == Namespace.section() || given.key == Topic.section()):
		p.add(given.line, "%s belongs at the top of the file, where each has its full name", given.key)
	case section != "" && slices.ContainsFunc(slices.Concat(p.attributes[Namespace], p.attributes[Topic]), isPolicy):
		p.add(given.line, "%s is not among the %s of a %s", given.key, section, r.kind)
	default:
		p.unknown(given, known)
	}
}

// subscriptions takes a list of names too.
func (p *parser) subscriptions(topic id, given pair) (all []*resource) {
	var pairs []pair
	if node := p.resolve(given.value); node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			if text, ok := p.scalar(item, "a subscription's name"); ok {
				pairs = append(pairs, pair{text, item.Line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}})
			}
		}
	} else {
		pairs = p.pairs(node)
	}
	for _, pair := range pairs {
		switch i := subscriptionID(topic.topic, pair.key); {
		case !topic.topic.IsPersistent():
			p.add(pair.line, "a non-persistent topic has a subscription only while a consumer is connected")
		case strings.TrimSpace(pair.key) == "" || rest.IsSystemSubscription(pair.key):
			p.add(pair.line, "'%s' cannot be the name of a subscription", brief(pair.key))
		case find(all, i) != nil:
			p.add(pair.line, "the %s is given twice", i)
		default:
			all = append(all, p.resource(i, pair))
		}
	}
	return all
}
