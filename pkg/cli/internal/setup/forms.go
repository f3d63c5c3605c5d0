package setup

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// form translates a value between a file and the API.
type form struct {
	// parse returns null after noting a mistake.
	parse func(*parser, *yaml.Node) output.Value
	// tidy returns the one spelling that a file has for all the values that mean the same. Nil keeps the API's.
	tidy func(output.Value) output.Value
}

func (f form) show(value output.Value) output.Value {
	if f.tidy == nil || value.Kind == output.Null {
		return value
	}
	return f.tidy(value)
}

func (f form) same(a, b output.Value) bool { return f.show(a).Compact() == f.show(b).Compact() }

// typed parses a default.
func (f form) typed(text string) output.Value {
	return f.parse(&parser{budget: math.MaxInt}, &yaml.Node{Kind: yaml.ScalarNode, Value: text})
}

// errNotThat is text that is not of the form at all. Any other error says more.
var errNotThat = errors.New("not of the form")

func scalar(what string, parse func(string) (output.Value, error)) form {
	return form{parse: func(p *parser, node *yaml.Node) output.Value {
		text, ok := p.scalar(node, what)
		if !ok {
			return output.Value{}
		}
		value, err := parse(text)
		if errors.Is(err, errNotThat) {
			p.expected(p.resolve(node), what)
		} else if err != nil {
			p.add(node.Line, "%v", err)
		}
		return value
	}}
}

func anyText() form {
	return scalar("text", func(text string) (output.Value, error) { return output.Text(text), nil })
}

// name is text that may go into a path.
func name() form {
	return scalar("a name", func(text string) (output.Value, error) {
		if strings.TrimSpace(text) == "" {
			return output.Value{}, errNotThat
		}
		return output.Text(text), checkSegments(text)
	})
}

func boolean() form {
	return scalar("true or false", func(text string) (output.Value, error) {
		at := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(text))
		if at < 0 {
			return output.Value{}, errNotThat
		}
		return output.Bool(at%2 == 1), nil
	})
}

func word[T ~string](words ...T) form {
	return scalar("one of "+strings.Join(output.Texts(words).Texts(), ", "), func(text string) (output.Value, error) {
		if at := slices.IndexFunc(words, func(w T) bool { return strings.EqualFold(string(w), text) }); at >= 0 {
			return output.Text(string(words[at])), nil
		}
		return output.Value{}, errNotThat
	})
}

func whole(least, most int64) form {
	return scalar("a whole number", func(text string) (output.Value, error) {
		number, err := strconv.ParseInt(text, 10, 64)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return output.Value{}, errNotThat
		case err != nil || number < least || number > most:
			return output.Value{}, fmt.Errorf("%s is not from %d to %d", brief(text), least, most)
		}
		return output.Number(number), nil
	})
}

func int32s() form { return whole(math.MinInt32, math.MaxInt32) }

func fraction() form {
	spell := func(text string) (output.Value, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !(number >= 0) || math.IsInf(number, 0) {
			return output.Value{}, errNotThat
		}
		return output.Value{Kind: output.Literal, Text: api.Double(number).String()}, nil
	}
	f := scalar("a number of 0 or more", spell)
	f.tidy = func(value output.Value) output.Value {
		if spelled, err := spell(value.Text); err == nil {
			return spelled
		}
		return value
	}
	return f
}

// unit is a suffix, and how many of the one before it it holds.
type unit struct {
	suffix string
	holds  int64
}

func timeUnits() []unit { return []unit{{"ms", 1}, {"s", 1000}, {"m", 60}, {"h", 60}, {"d", 24}} }
func sizeUnits() []unit { return []unit{{"", 1}, {"K", 1024}, {"M", 1024}, {"G", 1024}, {"T", 1024}} }

func millis() form  { return duration(0, math.MaxInt64) }
func seconds() form { return duration(1, math.MaxInt32) }
func minutes() form { return duration(2, math.MaxInt32) }

func duration(base int, most int64) form {
	return quantity("a time, such as 90s, 10m or 3d", timeUnits(), base, most, func(text string) (int64, error) {
		if digits, ok := strings.CutSuffix(text, "ms"); ok {
			return strconv.ParseInt(digits, 10, 64)
		}
		number, err := cmdline.ParseSeconds(text)
		if number > math.MaxInt64/1000 || number < math.MinInt64/1000 {
			err = strconv.ErrRange
		}
		return number * 1000, err
	})
}

func bytes() form     { return size(0, math.MaxInt64) }
func megabytes() form { return size(2, math.MaxInt64) }

func size(base int, most int64) form {
	return quantity("a size, such as 512K, 10M or 2G", sizeUnits(), base, most, cmdline.ParseSize)
}

// quantity is sent as a count of units[base]; read returns one of units[0].
// A bare negative number, which is no limit, has no unit.
func quantity(what string, units []unit, base int, most int64, read func(string) (int64, error)) form {
	f := scalar(what, func(text string) (output.Value, error) {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil && number < 0 && number >= -most {
			return output.Number(number), nil
		}
		number, err := read(text)
		if err != nil || number < 0 {
			return output.Value{}, errNotThat
		}
		for _, u := range units[:base+1] {
			if number%u.holds != 0 {
				return output.Value{}, fmt.Errorf("%s is not a multiple of 1%s, in which this is counted",
					text, units[base].suffix)
			}
			number /= u.holds
		}
		if number > most {
			return output.Value{}, fmt.Errorf("%s is more than the most, %d%s", text, most, units[base].suffix)
		}
		return output.Number(number), nil
	})
	f.tidy = func(value output.Value) output.Value {
		number := value.Int()
		at := base
		for number > 0 && at+1 < len(units) && number%units[at+1].holds == 0 {
			number = number / units[at+1].holds
			at = at + 1
		}
		if number <= 0 || units[at].suffix == "" {
			return output.Number(number)
		}
		return output.Text(strconv.FormatInt(number, 10) + units[at].suffix)
	}
	return f
}

// set is a list in no order. As on a command line, it may be one text with commas.
func set(item form) form {
	tidy := func(list output.Value) output.Value { return output.Texts(api.Set(list.Texts())) }
	return form{tidy: tidy, parse: func(p *parser, node *yaml.Node) output.Value {
		nodes := p.items(node)
		if lone := p.resolve(node); lone.Kind == yaml.ScalarNode && strings.Contains(lone.Value, ",") {
			nodes = nil
			for piece := range strings.SplitSeq(lone.Value, ",") {
				nodes = append(
					nodes,
					&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: lone.Line, Value: strings.TrimSpace(piece)},
				)
			}
		}
		list := output.ArrayOf()
		for _, node := range nodes {
			list.Items = append(list.Items, item.parse(p, node))
		}
		return tidy(list)
	}}
}

// mapOf has the user's own keys.
func mapOf(key, item form) form {
	return form{
		parse: func(p *parser, node *yaml.Node) output.Value {
			object := output.Value{Kind: output.Object}
			for _, given := range p.pairs(node) {
				key.parse(p, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: given.line, Value: given.key})
				value := item.parse(p, given.value)
				value.Key = given.key
				object.Items = append(object.Items, value)
			}
			return object
		},
		tidy: func(object output.Value) output.Value { return object.Each(item.show).Sorted() },
	}
}

// field is a key of a record, and its name in the API.
type field struct {
	key, member string
	form        form
	// fallback is as a user would type it, or else required or optional.
	fallback string
}

const (
	required = "(required)"
	optional = ""
)

// record has fixed keys. It shows only those that are not at their defaults.
func record(fields ...field) form {
	return form{
		parse: func(p *parser, node *yaml.Node) output.Value { return parseRecord(p, node, fields) },
		tidy: func(value output.Value) output.Value {
			shown := output.Value{Kind: output.Object}
			for _, f := range fields {
				member := value.Field(f.member)
				if member.Kind != output.Null &&
					(f.fallback == required || f.fallback == optional || !f.form.same(member, f.form.typed(f.fallback))) {
					shown = shown.With(f.key, f.form.show(member)).WithoutNulls()
				}
			}
			return shown
		},
	}
}

func parseRecord(p *parser, node *yaml.Node, fields []field) output.Value {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	node = p.resolve(node)
	if node.Kind != yaml.MappingNode {
		p.expected(node, "keys such as "+strings.Join(keys[:min(len(keys), 4)], ", "))
		return output.Value{}
	}
	given := map[string]*yaml.Node{}
	isMisspelled := false
	for _, pair := range p.pairs(node) {
		given[pair.key] = pair.value
		if !slices.Contains(keys, pair.key) {
			p.unknown(pair, keys)
			isMisspelled = true
		}
	}
	value := output.Value{Kind: output.Object}
	for _, f := range fields {
		switch {
		case given[f.key] != nil:
			value = value.With(f.member, f.form.parse(p, given[f.key]))
		case f.fallback == required && !isMisspelled:
			p.add(node.Line, "the key %s is missing", f.key)
		case f.fallback != required && f.fallback != optional:
			value = value.With(f.member, f.form.typed(f.fallback))
		}
	}
	return value
}

// wrapped is a plain value in a file, and an object of one member in the API.
func wrapped(member string, inner form) form {
	return form{
		parse: func(p *parser, node *yaml.Node) output.Value {
			return output.Value{Kind: output.Object}.With(member, inner.parse(p, node))
		},
		tidy: func(value output.Value) output.Value { return inner.show(value.Field(member)) },
	}
}
