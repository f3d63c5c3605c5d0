package engine

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// saveInterval leaves time for the commit within the second of acknowledgements that a crash may forget.
const saveInterval = 500 * time.Millisecond

// replicationInterval is how soon a topic that no client has loaded starts to replicate.
const replicationInterval = saveInterval

// duty is work that is done on every topic at intervals, with Engine.mu held.
type duty struct {
	// every is 0 while the duty is off.
	every func(*settings.Broker) time.Duration
	do    func(t *topic, now time.Time) error
}

func duties() []duty {
	return []duty{
		{func(b *settings.Broker) time.Duration { return minutes(b.TTLEveryMinutes) }, (*topic).expireMessages},
		{func(b *settings.Broker) time.Duration { return minutes(b.SubscriptionEveryMin) }, (*topic).expireSubscriptions},
		{quotaInterval, (*topic).enforceQuotas},
		{func(b *settings.Broker) time.Duration { return seconds(b.CompactionEvery) }, (*topic).compactIfDue},
		{func(b *settings.Broker) time.Duration { return seconds(b.RetentionEvery) }, (*topic).trim},
		{func(b *settings.Broker) time.Duration { return seconds(b.DeleteInactiveEvery) }, (*topic).deleteIfInactive},
	}
}

func (e *Engine) maintain(ctx context.Context) {
	e.workers.Go(func() { e.every(ctx, saveInterval, "acknowledgements were not saved", e.saveChanged) })

	all := duties()
	lastDone := slices.Repeat([]time.Time{e.openedAt}, len(all))
	e.replicationDue.Store(true)
	e.workers.Go(func() {
		e.every(ctx, replicationInterval, "replication did not start", func() error {
			if !e.replicationDue.Swap(false) {
				return nil
			}
			return e.loadReplicated(ctx)
		})
	})
	isFirst := true
	e.every(ctx, time.Second, "maintenance failed", func() error {
		var due []duty
		for i, d := range all {
			// The margin keeps a tick that comes a moment early from putting a duty off until the next.
			if every := d.every(e.Settings()); every > 0 && e.now().Sub(lastDone[i]).Abs() >= every-100*time.Millisecond {
				due, lastDone[i] = append(due, d), e.now()
			}
		}
		if isFirst {
			isFirst = false
			e.reclaimDue.Store(true) // A crash may have left dead segments.
		}
		return errors.Join(e.sweep(ctx, due), e.reclaim(ctx))
	})
}

// reclaim goes on while there is more to do, because producers may fill many segments between two of its rounds.
func (e *Engine) reclaim(ctx context.Context) (err error) {
	more := e.reclaimDue.Swap(false) || e.store.IsFull()
	for more && ctx.Err() == nil {
		more, err = e.store.Reclaim()
	}
	if errors.Is(err, storage.ErrBusy) {
		e.reclaimDue.Store(true)
		return nil
	}
	if e.store.CheckRoom() != nil {
		return nil // The store has logged that, and would fill the log with it.
	}
	return err
}

// checkRoom refuses while the disk is full. Space that a deletion has just freed counts.
func (e *Engine) checkRoom() error {
	if e.store.IsFull() && e.reclaimDue.Load() {
		_ = e.reclaim(context.Background()) // What it has failed at, CheckRoom reports.
	}
	return e.store.CheckRoom()
}

func (e *Engine) every(ctx context.Context, interval time.Duration, complaint string, work func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := work(); err != nil {
				e.logger.Error(complaint, "error", err)
			}
		}
	}
}

// sweep does the duties on every topic, loaded or not. It holds Engine.mu for one topic at a time.
func (e *Engine) sweep(ctx context.Context, due []duty) error {
	if len(due) == 0 {
		return nil
	}
	all, err := e.topicNamesBut(e.dormant)
	for _, name := range all {
		if ctx.Err() != nil {
			break
		}
		err = errors.Join(err, e.visit(name, func(t *topic) (err error) {
			for _, d := range due {
				if e.topics[name] == t {
					err = errors.Join(err, d.do(t, e.now()))
				}
			}
			return err
		}))
	}
	return err
}

func (e *Engine) allTopicNames() ([]names.Topic, error) { return e.topicNamesBut(nil) }

// topicNamesBut reads the exceptions with Engine.mu held.
func (e *Engine) topicNamesBut(exceptions map[names.Topic]struct{}) ([]names.Topic, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return view(e, func(tx *storage.Tx) (all []names.Topic, err error) {
		for key := range topicTable.Keys(tx, "") {
			if name, failure := parseTopicKey(key); failure != nil {
				err = errors.Join(err, failure)
			} else if _, isException := exceptions[name]; !isException && e.topics[name] == nil {
				all = append(all, name)
			}
		}
		for name := range e.topics {
			all = append(all, name)
		}
		return all, err
	})
}

// visit loads a topic for the time of the work, unless it is loaded already. That does not count as using it.
func (e *Engine) visit(name names.Topic, work func(*topic) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	if t := e.topics[name]; t != nil {
		return work(t)
	}
	t, err := e.load(name)
	if api.StatusOf(err) == http.StatusNotFound {
		return nil
	} else if err != nil {
		return err
	}
	t.setLastActive(e.idleSince(name))
	err = work(t)
	if e.topics[name] != t || t.isCompacting() || len(t.replicators) > 0 {
		return err
	}
	if err = errors.Join(err, e.unload([]*topic{t})); err == nil && t.isDormant() {
		e.dormant[name] = struct{}{}
	}
	return err
}
