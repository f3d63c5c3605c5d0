package setup

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// parser walks YAML's nodes, and notes each mistake with its line instead of stopping.
type parser struct {
	mistakes
	attributes attributes
	// dir is where the files that the file names are found.
	dir string
	// budget bounds the nodes that are visited, which aliases can multiply.
	budget int

	deployables  []*deployable
	hasFunctions bool
}

// pair is a key and its value.
type pair struct {
	key   string
	line  int
	value *yaml.Node
}

const deepest = 100

func (p *parser) resolve(node *yaml.Node) *yaml.Node {
	p.budget--
	if p.budget < 0 {
		p.add(0, "its aliases make it too large")
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (p *parser) expected(node *yaml.Node, what string) {
	found := map[yaml.Kind]string{yaml.MappingNode: "keys", yaml.SequenceNode: "a list", yaml.ScalarNode: "'" + brief(node.Value) + "'"}[node.Kind]
	if isNull(node) {
		found = "no value"
	}
	if p.budget >= 0 {
		p.add(node.Line, "expected %s, but found %s", what, found)
	}
}

func brief(text string) string {
	if runes := []rune(text); len(runes) > 40 {
		return string(runes[:40]) + "..."
	}
	return text
}

// scalar returns the text as it was typed, so that 010 and no stay what they look like.
func (p *parser) scalar(node *yaml.Node, what string) (text string, ok bool) {
	node = p.resolve(node)
	if node.Kind != yaml.ScalarNode || isNull(node) {
		p.expected(node, what)
		return "", false
	}
	return node.Value, true
}

// items takes a lone value for a list of one.
func (p *parser) items(node *yaml.Node) []*yaml.Node {
	node = p.resolve(node)
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// pairs returns a mapping's own pairs, and then those that << merges in. No value is no pairs.
func (p *parser) pairs(node *yaml.Node) []pair { return p.mergedPairs(node, 0) }

func (p *parser) mergedPairs(node *yaml.Node, depth int) (own []pair) {
	node = p.resolve(node)
	switch {
	case isNull(node):
		return nil
	case node.Kind != yaml.MappingNode:
		p.expected(node, "keys with their values")
		return nil
	case depth > deepest:
		p.add(node.Line, "this merges itself")
		return nil
	}
	var merged []pair
	lines := map[string]int{}
	for both := range slices.Chunk(node.Content, 2) {
		if both[0].ShortTag() == "!!merge" {
			for _, source := range p.items(both[1]) {
				merged = append(merged, p.mergedPairs(source, depth+1)...)
			}
			continue
		}
		switch key := p.resolve(both[0]); {
		case key.Kind != yaml.ScalarNode:
			p.expected(key, "a name")
		case lines[key.Value] != 0:
			p.add(both[0].Line, "'%s' is given on line %d too", brief(key.Value), lines[key.Value])
		default:
			lines[key.Value] = both[0].Line
			own = append(own, pair{key.Value, both[0].Line, both[1]})
		}
	}
	for _, inherited := range merged {
		if lines[inherited.key] == 0 {
			lines[inherited.key] = inherited.line
			own = append(own, inherited)
		}
	}
	return own
}

// unknown names the key that was probably meant, or else all of them.
func (p *parser) unknown(given pair, known []string) {
	word := strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(brief(given.key)))
	far := func(key string) int { return names.Distance(word, strings.ToLower(key)) }
	nearest := slices.MinFunc(
		known,
		func(a, b string) int { return far(a) - far(b) },
	)
	if far(nearest) <= 1+len(word)/5 {
		p.add(given.line, "unknown key '%s': did you mean %s?", brief(given.key), nearest)
		return
	}
	p.add(given.line, "unknown key '%s': the keys here are %s", brief(given.key), strings.Join(known, ", "))
}
