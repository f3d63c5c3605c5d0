package output

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Format is a form of output that is the same for every command. The empty one is Pulsar's own.
type Format string

// The formats.
const (
	JSON  Format = "json"
	YAML  Format = "yaml"
	Table Format = "table"
)

// Either prints the text in Pulsar's form, and the value in any other.
func (p Printer) Either(v Value, text string) error {
	switch {
	case p.series != nil:
		p.series.Items = append(p.series.Items, v)
		return nil
	case p.Format == JSON:
		w := &itemWriter{indent: "  ", quote: quote}
		w.write(v, "\n")
		text = w.String() + "\n"
	case p.Format == YAML:
		var err error
		text, err = v.YAML(nil)
		if err != nil {
			return err
		}
	case p.Format == Table:
		text = v.Table()
	}
	_, err := p.Out.Write([]byte(text))
	return err
}

// Series makes one list of all that show prints, even if it then fails.
// Pulsar's form has no lists, and prints as it goes.
func (p Printer) Series(show func(Printer) error) error {
	if p.Format == "" || p.series != nil {
		return show(p)
	}
	inner := p
	inner.series = &Value{Kind: Array}
	err := show(inner)
	if err != nil && len(inner.series.Items) == 0 {
		return err
	}
	if failed := p.Either(*inner.series, ""); err == nil {
		return failed
	}
	return err
}

// YAML is the value as a document. The containers that isBrief picks, if it is given, stand on one line.
func (v Value) YAML(isBrief func(Value) bool) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(v.yamlNode(isBrief)); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

func (v Value) yamlNode(isBrief func(Value) bool) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch v.Kind {
	case Null, Literal:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.Java()}
	case String:
		return yamlString(v.Text)
	case Object:
		node.Kind, v = yaml.MappingNode, v.WithoutNulls()
	case Array:
	}
	if isBrief != nil && isBrief(v) {
		node.Style = yaml.FlowStyle
	}
	for _, item := range v.Items {
		if v.Kind == Object {
			node.Content = append(node.Content, yamlString(item.Key))
		}
		node.Content = append(node.Content, item.yamlNode(isBrief))
	}
	return node
}

// yamlString quotes what a reader of YAML 1.1 would take for something else, and what a block of lines would not keep.
func yamlString(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(text, "\uFFFD")}
	isKeyword := len(text) <= 3 && strings.Contains(" y n yes no on off = << ", " "+strings.ToLower(text)+" ")
	isBase60 := strings.Contains(text, ":") && strings.Trim(text, "0123456789:._+-") == ""
	if isKeyword || isBase60 || strings.TrimLeft(text, " \t\n") != text ||
		strings.ContainsAny(text, "\r\t\u0085\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
