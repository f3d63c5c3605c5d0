package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// duty is work that is done on the topics at intervals.
type duty struct {
	// every is 0 while the duty is off.
	every func(*settings.Broker) time.Duration
	// do is nil for the deletion of inactive topics, which a topic cannot do to itself.
	do func(topic.Upkeep, time.Time) error
	// checksQuotas marks the duty from whose first round on statistics show the age of a backlog.
	checksQuotas bool
}

func duties() []duty {
	type broker = *settings.Broker
	return []duty{
		{
			every: func(b broker) time.Duration { return settings.Minutes(b.TTLEveryMinutes) },
			do:    topic.Upkeep.ExpireMessages,
		},
		{
			every: func(b broker) time.Duration { return settings.Minutes(b.SubscriptionEveryMin) },
			do:    topic.Upkeep.ExpireSubscriptions,
		},
		quotaDuty(),
		{every: func(b broker) time.Duration { return seconds(b.CompactionEvery) }, do: topic.Upkeep.CompactIfDue},
		{every: func(b broker) time.Duration { return seconds(b.RetentionEvery) }, do: topic.Upkeep.Trim},
		{every: func(b broker) time.Duration { return seconds(b.DeleteInactiveEvery) }},
	}
}

func quotaDuty() duty {
	every := func(b *settings.Broker) time.Duration {
		if !b.QuotaCheck {
			return 0
		}
		return seconds(b.QuotaEvery)
	}
	return duty{every: every, do: topic.Upkeep.EnforceQuotas, checksQuotas: true}
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// CheckQuotas enforces the backlog quotas of every topic now.
func (e *Engine) CheckQuotas(ctx context.Context) error {
	return e.maintenance.sweep(ctx, []duty{quotaDuty()})
}

// sweep does the duties on the topics that are loaded, and on the others that are due.
func (m *maintenance) sweep(ctx context.Context, due []duty) error {
	by := m.topics.env.Now().UnixMilli()
	if m.topics.env.Store.IsFull() {
		by = never - 1 // A full disk cannot wait hours for a ledger to close.
	}
	return m.sweepDueBy(ctx, due, by)
}

func (m *maintenance) sweepDueBy(ctx context.Context, due []duty, by int64) error {
	if len(due) == 0 {
		return nil
	}
	m.sweeping.Lock()
	defer m.sweeping.Unlock()
	r := m.topics
	if slices.ContainsFunc(due, func(d duty) bool { return d.checksQuotas }) {
		r.env.NoteQuotaCheck()
	}
	v := &visitor{r: r}
	isDone := map[names.Topic]bool{}
	for _, s := range r.all() {
		if ctx.Err() == nil && s.topic.Load() != nil {
			isDone[s.name] = true
			v.doDuties(s.name, due)
		}
	}
	if !r.sleepers.beginSweep(by) {
		return v.finish()
	}
	v.fail(r.catalog.Topics.Each(names.Namespace{}, func(name names.Topic) bool {
		m.churn.Add(1) // Even listing a topic brings pages of the metadata into memory.
		if r.has(name) && isDone[name] || !r.sleepers.isDue(name, by) {
			return true
		}
		v.doDuties(name, due)
		v.relieve()
		return ctx.Err() == nil
	}))
	err := v.finish()
	if err != nil || ctx.Err() != nil {
		r.sleepers.failSweep()
	}
	return err
}

func (v *visitor) doDuties(name names.Topic, due []duty) {
	var isInactive bool
	v.visit(name, func(t *topic.Topic) (err error) {
		for _, d := range due {
			if d.do == nil {
				isInactive = t.Upkeep().IsInactive(v.r.env.Now())
			} else {
				err = errors.Join(err, d.do(t.Upkeep(), v.r.env.Now()))
			}
		}
		return err
	})
	if isInactive {
		v.fail(v.r.deleteInactive(name))
	}
}
