package setup

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// Action is what a Change does to a resource, or to one of its settings.
type Action string

// The actions.
const (
	Add    Action = "add"
	Update Action = "change"
	Remove Action = "remove"
)

// Change is one difference between a Setup and a broker.
type Change struct {
	Action Action

	id
	// setting is empty if the resource itself is added or removed. from and to are as a file has them.
	setting  string
	from, to output.Value
	line     int

	// requests is empty if the resource's creation has made the change. cleanUp follows them even if they fail.
	requests, cleanUp []rest.Request
	// isBound marks a value that the broker checks against another,
	// so that it may be refused until that has changed too.
	isBound bool
}

// String is one line, which starts with +, ~ or -.
func (c Change) String() string {
	line := map[Action]string{Add: "+ ", Update: "~ ", Remove: "- "}[c.Action] + c.subject()
	switch {
	case c.setting == "":
		return line
	case c.Action == Add:
		return line + " = " + inline(c.to)
	case c.Action == Update:
		return line + " = " + inline(c.to) + " (was " + inline(c.from) + ")"
	default:
		return line + " (was " + inline(c.from) + ")"
	}
}

func (c Change) subject() string {
	if c.setting == "" {
		return c.id.String()
	}
	return c.id.String() + ": " + output.Printable(c.setting)
}

func inline(value output.Value) string {
	text, err := withoutSecret(value).YAML(func(output.Value) bool { return true })
	text = strings.TrimSuffix(text, "\n")
	if err != nil || strings.Contains(text, "\n") {
		text = withoutSecret(value).Compact()
	}
	return output.Printable(text)
}

func withoutSecret(value output.Value) output.Value {
	if value.Field(secretKey).Kind == output.Null {
		return value
	}
	return value.With(secretKey, output.Text("(hidden)"))
}

// Value is the change as a record.
func (c Change) Value() output.Value {
	record := output.Value{
		Kind: output.Object,
	}.With("action", output.Text(string(c.Action))).
		With("kind", output.Text(string(c.kind))).
		With("name", output.Text(c.name))
	if c.kind == Subscription {
		record = record.With("topic", output.Text(c.topic.String()))
	}
	if c.setting != "" {
		record = record.With("setting", output.Text(c.setting))
	}
	return record.With("from", withoutSecret(c.from)).With("to", withoutSecret(c.to)).WithoutNulls()
}
