// Package output prints results as Pulsar's Java tools print them. What differs between Pulsar's versions is here and nowhere else.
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
	Pulsar40 Compat = "4.0"
	Pulsar29 Compat = "2.9"
)

// ParseCompat also takes a full version such as 2.9.1. The empty text is the baseline.
func ParseCompat(text string) (Compat, error) {
	for _, known := range []Compat{Pulsar40, Pulsar29} {
		if text == "" || text == string(known) || strings.HasPrefix(text, string(known)+".") {
			return known, nil
		}
	}
	return "", fmt.Errorf("compat %q is not a version whose output is known: use %s or %s", text, Pulsar40, Pulsar29)
}

// Printer writes results.
type Printer struct {
	Out    io.Writer
	Compat Compat
}

// Line prints a message, which is the same in every version.
func (p Printer) Line(text string) error { return p.Raw(text + "\n") }

// Raw prints text without a newline after it.
func (p Printer) Raw(text string) error {
	_, err := io.WriteString(p.Out, text)
	return err
}

// JSON prints a value as a document.
func (p Printer) JSON(v Value) error { return p.Line(v.Pretty()) }

// Result prints a string bare, and anything else as a document.
func (p Printer) Result(v Value) error { return p.Line(p.result(v)) }

func (p Printer) result(v Value) string {
	if v.Kind == String && p.Compat != Pulsar29 {
		return v.Text
	}
	return v.Pretty()
}

// List prints each item as a result.
func (p Printer) List(items []Value) error {
	var lines strings.Builder
	for _, item := range items {
		lines.WriteString(p.result(item) + "\n")
	}
	return p.Raw(lines.String())
}

// Set prints a list that has no order of its own, sorted.
func (p Printer) Set(items []Value) error {
	return p.List(slices.SortedStableFunc(slices.Values(items), func(a, b Value) int { return cmp.Compare(a.Text, b.Text) }))
}

// Map prints a line for each member, sorted: its key, and its value as format gives it.
func (p Printer) Map(v Value, format func(Value) string) error {
	members := v.Sorted().Items
	for i, member := range members {
		members[i] = Entry(member.Key, format(member))
	}
	return p.List(members)
}

// Entry is the line of one member of a map.
func Entry(key, value string) Value { return Text(key + "    " + value) }
