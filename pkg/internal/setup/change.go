package setup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/rest"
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
	// isBound marks a value that the broker checks against another, so that it may be refused until that has changed too.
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
	if text = strings.TrimSuffix(text, "\n"); err != nil || strings.Contains(text, "\n") {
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
	record := output.Value{Kind: output.Object}.With("action", output.Text(string(c.Action))).With("kind", output.Text(string(c.kind))).With("name", output.Text(c.name))
	if c.kind == Subscription {
		record = record.With("topic", output.Text(c.topic.String()))
	}
	if c.setting != "" {
		record = record.With("setting", output.Text(c.setting))
	}
	return record.With("from", withoutSecret(c.from)).With("to", withoutSecret(c.to)).WithoutNulls()
}

// Plan is what would make a broker have a Setup.
type Plan struct {
	Changes []Change

	source string
	client *rest.Client
}

// Apply makes the changes, and tells done of each, with what the broker warned of. It stops at the first that is refused.
// Those before it stay made, and a new Plan goes on from there.
func (p *Plan) Apply(ctx context.Context, done func(change Change, warning string) error) error {
	var postponed []Change
	made := 0
	attempt := func(change Change, mayWait bool) error {
		warning, err := p.make(ctx, change)
		switch {
		case err == nil:
			made++
			return done(change, warning)
		case mayWait && change.isBound && api.StatusOf(err) >= http.StatusBadRequest && api.StatusOf(err) < http.StatusInternalServerError:
			postponed = append(postponed, change)
			return nil
		}
		return &Error{fmt.Sprintf("%s%s could not be changed, after %d of %d changes", place(p.source, change.line), change.subject(), made, len(p.Changes)), err}
	}
	for i, change := range p.Changes {
		if err := attempt(change, true); err != nil {
			return err
		}
		if i+1 < len(p.Changes) && p.Changes[i+1].id == change.id {
			continue
		}
		// The resource's other values have changed. A round in which none goes through is the last.
		for mayWait := true; len(postponed) > 0; {
			round := postponed
			postponed = nil
			for _, again := range round {
				if err := attempt(again, mayWait); err != nil {
					return err
				}
			}
			mayWait = len(postponed) < len(round)
		}
	}
	return nil
}

// Error is a change that was not made.
type Error struct {
	// Where names the line and the change.
	Where string
	Cause error
}

func (e *Error) Error() string { return e.Where + ": " + e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }

func (p *Plan) make(ctx context.Context, change Change) (warning string, err error) {
	send := func(ctx context.Context, requests []rest.Request) error {
		for _, request := range requests {
			response, err := p.client.Do(ctx, request)
			if err != nil && !isMadeAlready(change, err) {
				return err
			}
			if text := response.Header.Get(api.WarningHeader); text != "" {
				warning = change.subject() + ": " + text
			}
		}
		return nil
	}
	err = send(ctx, change.requests)
	return warning, errors.Join(err, send(context.WithoutCancel(ctx), change.cleanUp))
}

// isMadeAlready lets two scripts apply one file at once.
func isMadeAlready(change Change, err error) bool {
	return change.setting == "" && (change.Action == Add && api.IsAlreadyThere(err) || change.Action == Remove && api.IsMissing(err))
}
