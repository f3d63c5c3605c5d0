package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// longestHold is the longest that a disturbance lasts, and longestRest the longest time between two on a track.
	longestHold = 200 * time.Millisecond
	longestRest = 250 * time.Millisecond
)

// disturbance does some harm, and has undone it when it returns.
type disturbance func(*track, context.Context) error

// track plays disturbances one after another. Those of different tracks overlap.
type track struct {
	*round
	random *rand.Rand
}

// tracks has every kind of disturbance. The first track alone touches the brokers' processes.
func tracks() [][]disturbance {
	process := []disturbance{(*track).kill, (*track).restart, (*track).jumpClock, (*track).unloadDuringBurst}
	if canLimitProcess {
		process = append(process, (*track).failWrites, (*track).exhaustDescriptors)
	}
	return [][]disturbance{
		process,
		{(*track).dropConnections, (*track).cutOffClients, (*track).abandonConnection, (*track).slowConnections},
		{(*track).unload, (*track).changePolicy, (*track).exceedQuota, (*track).addPartition, (*track).compact},
		{command(load.Seek), command(load.Pause), command(load.Rejoin), (*track).unload},
	}
}

// play deals the disturbances in a random order, again and again until over is closed.
// It calls dealt when each has happened once, or the run has failed.
func (t *track) play(ctx context.Context, disturbances []disturbance, dealt func(), over <-chan struct{}) {
	t.deal(ctx, disturbances, nil)
	dealt()
	for t.deal(ctx, disturbances, over) {
		if err := t.recorder.violations(); err != nil {
			t.fail(err)
		}
	}
}

// deal plays each disturbance once. It returns false if it was cut short.
func (t *track) deal(ctx context.Context, disturbances []disturbance, over <-chan struct{}) bool {
	for _, i := range t.random.Perm(len(disturbances)) {
		select {
		case <-time.After(t.upTo(longestRest)):
		case <-over:
			return false
		case <-ctx.Done():
			return false
		}
		if err := disturbances[i](t, ctx); err != nil {
			t.fail(err)
		}
	}
	return true
}

func (t *track) upTo(longest time.Duration) time.Duration {
	return time.Duration(t.random.Int64N(int64(longest)))
}

// hold lets a disturbance last. If the run fails meanwhile, the next step notices.
func (t *track) hold(ctx context.Context) { _ = delay.For(ctx, t.upTo(longestHold)) }

func (t *track) announce(format string, args ...any) {
	t.recorder.add(history.Event{Kind: history.Disturb, Note: fmt.Sprintf(format, args...)})
}

func pick[T any](t *track, choices ...T) T { return choices[t.random.IntN(len(choices))] }

// pickNode prefers east, which has most of the topics.
func (t *track) pickNode() *node { return pick(t, t.nodes[0], t.nodes[0], t.nodes[0], t.nodes[1]) }

// pickTopic picks among the topics with that name, of which each load has its own.
func (t *track) pickTopic(name string) *topic {
	return pick(t, slices.DeleteFunc(slices.Clone(t.topics), func(other *topic) bool { return other.name != name })...)
}

func command(name load.Command) disturbance {
	return func(t *track, _ context.Context) error {
		t.announce("tell the consumers to %s", name)
		return t.tellLoads(name)
	}
}
