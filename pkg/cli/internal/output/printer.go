// Package output prints results as Pulsar's Java tools print them, or as --output asks.
//
// Invariants:
//   - What differs between Pulsar's versions is here and nowhere else.
//   - A Value has every field that the server wrote, in its order and spelling,
//     so one that this release does not know is still printed.
//   - A Value's methods return copies. Those may share Items, so a caller that writes to Items must own the Value.
//   - With a Format, each call of a Printer's method, or each Series, prints one document.
package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Compat is the version of Pulsar whose output is reproduced.
type Compat string

// The versions.
const (
	pulsar40 Compat = "4.0"
	pulsar29 Compat = "2.9"
	pulsar50 Compat = "5.0"
)

// ParseCompat also takes a full version such as 2.9.1. The empty text is the baseline.
func ParseCompat(text string) (Compat, error) {
	for _, known := range []Compat{pulsar40, pulsar29, pulsar50} {
		if text == "" || text == string(known) || strings.HasPrefix(text, string(known)+".") {
			return known, nil
		}
	}
	return "", fmt.Errorf("compat %q is not a version whose output is known: use %s, %s or %s",
		text, pulsar40, pulsar29, pulsar50)
}

// Printer writes results.
type Printer struct {
	Out    io.Writer
	Compat Compat
	// Format, if there is one, takes the place of Pulsar's form. Each result is then one document.
	Format Format

	series *Value
}

// Line prints a message, which is the same in every version.
func (p Printer) Line(text string) error { return p.LineFor(Text(text), text) }

// LineFor prints the line that stands for a value in Pulsar's form.
func (p Printer) LineFor(v Value, text string) error { return p.Either(v, text+"\n") }

// Gson prints a value as one of the few documents that Pulsar's tool indents in another style.
func (p Printer) Gson(v Value) error { return p.LineFor(v, v.Gson("  ")) }

// JSON prints a value as a document.
func (p Printer) JSON(v Value) error { return p.LineFor(v, v.Pretty()) }

// Result prints a string bare, and anything else as a document.
func (p Printer) Result(v Value) error { return p.LineFor(v, p.result(v)) }

func (p Printer) result(v Value) string {
	if v.Kind == String && p.Compat != pulsar29 {
		return v.Text
	}
	return v.Pretty()
}

// List prints each item as a result.
func (p Printer) List(items []Value) error { return p.ListFor(ArrayOf(items...), items) }

// ListFor prints the items that stand for a value in Pulsar's form.
func (p Printer) ListFor(v Value, items []Value) error {
	var lines strings.Builder
	for _, item := range items {
		lines.WriteString(p.result(item) + "\n")
	}
	return p.Either(v, lines.String())
}

// Set prints a list that has no order of its own, sorted.
func (p Printer) Set(items []Value) error {
	return p.List(
		slices.SortedStableFunc(slices.Values(items), func(a, b Value) int { return cmp.Compare(a.Text, b.Text) }),
	)
}

// Map prints a line for each member, sorted: its key, and its value as format gives it.
func (p Printer) Map(v Value, format func(Value) string) error {
	return p.Entries(v.Sorted(), format)
}

// Entries is Map for members that are in order.
func (p Printer) Entries(v Value, format func(Value) string) error {
	v.Kind = Object
	return p.ListFor(v, v.Each(func(member Value) Value { return entry(member.Key, format(member)) }).Items)
}

// entry is the line of one member of a map.
func entry(key, value string) Value { return Text(key + "    " + value) }
