package setup

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Plan is what would make a broker have a Setup.
type Plan struct {
	Changes []Change

	source string
	client *rest.Client
}

// Apply makes the changes, and tells done of each, with what the broker warned of.
// It stops at the first that is refused.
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
		return &Error{
			fmt.Sprintf("%s%s could not be changed, after %d of %d changes",
				place(p.source, change.line), change.subject(), made, len(p.Changes)),
			err,
		}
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
	return change.setting == "" &&
		(change.Action == Add && api.IsAlreadyThere(err) || change.Action == Remove && api.IsMissing(err))
}

// Error is a failure that is printed with its place, even if its cause is a broker's refusal.
type Error struct {
	// Where names the line and the change, or the side of a migration.
	Where string
	Cause error
}

func (e *Error) Error() string { return e.Where + ": " + e.Cause.Error() }

func (e *Error) Unwrap() error { return e.Cause }
