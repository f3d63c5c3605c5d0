// Package migrate copies tenants, namespaces or topics from one broker to another: the set-up, the entries,
// and where each subscription stands. It reaches both only through the admin API and the binary protocol.
//
// Invariants:
//   - The source is only read, through subscriptions that are not durable.
//   - Prepare changes nothing, and refuses all that it can tell would go wrong.
//   - A topic has its subscriptions before its first entry,
//     and an entry is acknowledged only if the source's subscription has.
//   - Each copy names its original, and copies are stored in order. So the target's last entry says where to go on,
//     and there is no other state to lose.
//
// Prepare and Run start a few workers, each on one topic or partition at a time, and wait for them.
// The workers share the two sides, whose lock guards only the clients of the binary protocol.
// The caller owns the admin clients.
package migrate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// parallelism is how many topics or partitions are copied at once.
const parallelism = 4

// Migration is what would make a target have what a source has.
type Migration struct {
	// Changes are those to the set-up, and Notes says what is left out of it.
	Changes []setup.Change
	Notes   []string

	source, target *side
	setup          *setup.Setup
	logs           []*log
	// copied and compared count entries, and finished counts logs.
	copied, compared, finished atomic.Int64
}

// refusal is a migration that must not be made. Trying again does not help.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// Prepare looks at both brokers. Each of selected is a tenant, a namespace or a topic. The caller closes the Migration.
func Prepare(ctx context.Context, from, to Broker, selected []string) (*Migration, error) {
	m := &Migration{source: &side{Broker: from, name: "source"}, target: &side{Broker: to, name: "target"}}
	if err := m.prepare(ctx, selected); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Migration) prepare(ctx context.Context, selected []string) (err error) {
	if m.source.Address == m.target.Address {
		return sameBroker()
	}
	err = awaitOwners(ctx, func() (err error) {
		m.setup, m.Notes, err = setup.ReadToMove(ctx, m.source.Admin, m.target.Admin, selected)
		return err
	})
	if err != nil {
		return err
	}
	for _, topic := range m.setup.Logs() {
		m.logs = append(m.logs, &log{Migration: m, topic: topic})
	}
	if m.target.Binary.URL != "" && len(m.logs) > 0 {
		if _, err := m.target.client(ctx, m.logs[0].topic); err != nil {
			return err
		}
	}
	if err := awaitOwners(ctx, func() error { return m.checkSides(ctx) }); err != nil {
		return err
	}
	plan, err := m.plan(ctx, m.setup)
	if err != nil {
		return &setup.Error{Where: "the target cannot take the source's set-up", Cause: err}
	}
	m.Changes = plan.Changes
	return m.each(ctx, (*log).survey, nil)
}

// Close ends its connections.
func (m *Migration) Close() {
	m.source.close()
	m.target.close()
}

// Pending is the work on one topic or partition.
type Pending struct {
	Topic names.Topic
	// Entries counts those that are still to copy. A batch is one.
	Entries       int64
	Subscriptions []string
}

// Pending lists the persistent topics and partitions, as Prepare found them.
func (m *Migration) Pending() (all []Pending) {
	for _, l := range m.logs {
		all = append(all, l.pending)
	}
	return all
}

// Progress says how far Run has got.
type Progress struct {
	Copied, ToCopy, Compared int64
	Finished, Topics         int
}

// Progress may be called while Run runs.
func (m *Migration) Progress() Progress {
	p := Progress{
		Copied:   m.copied.Load(),
		Compared: m.compared.Load(),
		Finished: int(m.finished.Load()),
		Topics:   len(m.logs),
	}
	for _, l := range m.logs {
		p.ToCopy += l.pending.Entries
	}
	return p
}

// Reporter hears of each step, from the goroutine that called Run, and in an order that does not depend on timing.
type Reporter interface {
	Changed(change setup.Change, warning string) error
	Finished(Result) error
}

// Run makes the migration, and returns what still differs in the set-up. A Result has what differs in a topic.
func (m *Migration) Run(ctx context.Context, reporter Reporter) (left []setup.Change, err error) {
	if err := m.apply(ctx, m.setup.Opening(), reporter); err != nil {
		return nil, err
	}
	if err := m.each(ctx, (*log).migrate, func(l *log) error { return reporter.Finished(l.result) }); err != nil {
		return nil, err
	}
	if err := m.apply(ctx, m.setup, reporter); err != nil {
		return nil, err
	}
	// A topic's policies take a moment to show on Apache's broker.
	for pause := firstPause; ; pause *= 2 {
		plan, err := m.plan(ctx, m.setup)
		if err != nil {
			return nil, err
		} else if len(plan.Changes) == 0 || pause > longestPause {
			return plan.Changes, nil
		}
		if err := delay.For(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func (m *Migration) apply(ctx context.Context, wanted *setup.Setup, reporter Reporter) error {
	return awaitOwners(ctx, func() error {
		plan, err := wanted.Plan(ctx, m.target.Admin, setup.Options{})
		if err != nil {
			return err
		}
		return plan.Apply(ctx, reporter.Changed)
	})
}

func (m *Migration) plan(ctx context.Context, wanted *setup.Setup) (plan *setup.Plan, err error) {
	err = awaitOwners(ctx, func() (err error) {
		plan, err = wanted.Plan(ctx, m.target.Admin, setup.Options{})
		return err
	})
	return plan, err
}

// each works on a few logs at once, and passes them to done in their order. The first failure ends it.
func (m *Migration) each(ctx context.Context, work func(*log, context.Context) error, done func(*log) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer fail(nil)
	var next atomic.Int64
	ended := make([]chan struct{}, len(m.logs))
	for i := range ended {
		ended[i] = make(chan struct{})
	}
	for range parallelism {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(m.logs)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				if err := m.logs[i].persist(ctx, work); err != nil {
					fail(&setup.Error{Where: names.Printable(m.logs[i].topic.String()), Cause: err})
					return
				}
				close(ended[i])
			}
		})
	}
	for i, l := range m.logs {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ended[i]:
		}
		if done != nil {
			if err := done(l); err != nil {
				return err
			}
		}
	}
	return nil
}

func sameBroker() error {
	return refuse("the source and the target are the same broker, or brokers of the same cluster")
}

// checkSides opens a reader on the source, and looks for it on the target: two addresses may lead to one cluster.
func (m *Migration) checkSides(ctx context.Context) error {
	for _, l := range m.logs {
		if state, err := m.source.state(ctx, l.topic); err != nil {
			return err
		} else if !state.exists {
			continue
		}
		return m.source.withProbe(ctx, l.topic, func(probe string) error {
			isSeen, err := m.target.hasSubscription(ctx, l.topic, probe)
			if isSeen {
				return sameBroker()
			}
			return err
		})
	}
	return nil
}

// sourceCluster is "" if the source does not show its name to this role.
func (m *Migration) sourceCluster(ctx context.Context) (string, error) {
	settings, err := rest.Get[struct{ ClusterName string }](ctx,
		m.source.Admin, "/admin/v2/brokers/configuration/runtime")
	if api.StatusOf(err)/100 == 4 {
		return "", nil
	}
	return settings.ClusterName, err
}
