package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
)

const (
	// saveInterval leaves time for the commit within the second of acknowledgements that a crash may forget.
	saveInterval = 500 * time.Millisecond
	// replicationInterval is how soon a topic that no client has loaded starts to replicate.
	replicationInterval = 500 * time.Millisecond
	// evictionInterval is the tick of freeMemory,
	// and quietTicks how many of those it lets pass while few topics are loaded.
	evictionInterval = 250 * time.Millisecond
	quietTicks       = 20
	// tickMargin keeps a tick that comes a moment early from putting a duty off until the next.
	tickMargin = 100 * time.Millisecond
)

// maintenance is the work that no request asks for.
type maintenance struct {
	topics   *registry
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	sweeping sync.Mutex
	// churn counts the topics that have been through memory since the store last released its own.
	churn atomic.Int64
	ticks int
}

func (m *maintenance) start() {
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	m.topics.replicated.addScope(catalog.Scope{})
	m.every(ctx, saveInterval, "acknowledgements were not saved", m.topics.env.Saver.SaveAll)
	m.every(ctx, replicationInterval, "replication did not start", func() error { return m.topics.loadReplicated(ctx) })
	m.every(ctx, evictionInterval, "idle topics did not leave memory", m.freeMemory)
	m.every(ctx, time.Second, "maintenance failed", m.schedule(ctx))
}

func (m *maintenance) stop() {
	m.cancel()
	m.workers.Wait()
}

func (m *maintenance) every(ctx context.Context, interval time.Duration, complaint string, work func() error) {
	m.workers.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if err := work(); err != nil {
				m.topics.env.Logger.Error(complaint, "error", err)
			}
		}
	})
}

// schedule returns the work of each tick: the duties whose intervals have passed, and the reclaiming of space.
func (m *maintenance) schedule(ctx context.Context) func() error {
	env := m.topics.env
	all := duties()
	lastDone := slices.Repeat([]time.Time{env.OpenedAt}, len(all))
	lastTick := env.OpenedAt
	expectGarbage := sync.OnceFunc(env.Store.ExpectGarbage) // A crash may have left dead segments.
	return func() error {
		now := env.Now().Round(0) // That is the time of day, which can be set.
		if now.Before(lastTick) {
			m.topics.sleepers.outdate(catalog.Scope{})
		}
		lastTick = now
		var due []duty
		for i, d := range all {
			every := d.every(m.topics.catalog.Settings())
			if every > 0 && now.Sub(lastDone[i]).Abs() >= every-tickMargin {
				due = append(due, d)
				lastDone[i] = now
			}
		}
		expectGarbage()
		return errors.Join(m.sweep(ctx, due), env.Store.ReclaimIfDue(ctx))
	}
}

// freeMemory evicts idle topics: at each tick while many are being loaded, and else now and then.
// Once many have left and no more follow, it lets go of what the store has in memory for them.
func (m *maintenance) freeMemory() error {
	m.ticks++
	if !m.topics.isGrowing() && m.ticks%quietTicks != 0 {
		return nil
	}
	evicted, err := m.topics.evictIdle()
	if err != nil {
		return err
	}
	env := m.topics.env
	env.DropSharedReads()
	if evicted > 0 {
		m.churn.Add(int64(evicted))
		return nil
	}
	if m.churn.Load() < chunkSize {
		return nil
	}
	m.churn.Store(0)
	defer env.Store.ReleaseMemory()
	return m.topics.checkpointIfNeeded(true)
}
