package subscription

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// single is Exclusive and Failover: one consumer is sent everything, in order, and redelivery is a rewind.
type single struct {
	*Subscription
	active *Consumer
	// settlesAt is when a change of the active consumer takes effect, or 0. The wait lets the last one's acks arrive.
	settlesAt int64
}

func (s *single) add(c *Consumer, now int64) error {
	if !s.elect(now) && c.Type == api.Failover {
		c.Sink.SetActive(false)
	}
	return nil
}

func (s *single) remove(_ *Consumer, now int64) { s.elect(now) }

// elect reports whether the active consumer changed.
func (s *single) elect(now int64) bool {
	chosen := s.choose()
	if chosen == s.active {
		return false
	}
	s.active = chosen
	s.generation++
	if chosen.Type == api.Exclusive || s.config.FailoverDelayMillis == 0 {
		s.settle()
	} else if s.settlesAt == 0 {
		s.settlesAt = now + s.config.FailoverDelayMillis
	}
	return true
}

func (s *single) choose() *Consumer {
	if len(s.consumers) == 1 {
		return s.consumers[0]
	}
	best := slices.SortedStableFunc(slices.Values(s.consumers), func(a, b *Consumer) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name))
	})
	level := best[0].Priority
	best = slices.DeleteFunc(best, func(c *Consumer) bool { return c.Priority != level })
	if s.config.Partition >= 0 && !s.config.FailoverRing {
		return best[s.config.Partition%len(best)]
	}
	const points = 100
	var r ring
	for _, c := range slices.Backward(best) { // Of two consumers on one point, Pulsar keeps the later.
		for i := range points {
			r = append(r, point{hash([]byte(c.Name + strconv.Itoa(i))), c})
		}
	}
	slices.SortStableFunc(r, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	return r.owner(hash([]byte(s.config.Topic)))
}

func (s *single) settle() {
	s.settlesAt = 0
	s.rewind()
	if s.active.Type == api.Failover {
		for _, c := range s.consumers {
			c.Sink.SetActive(c == s.active)
		}
	}
}

func (s *single) wakeAt() int64 { return s.settlesAt }

func (s *single) plan(most int, now int64) (Plan, bool) {
	isClockSetBack := s.settlesAt > now+s.config.FailoverDelayMillis
	if s.settlesAt != 0 && (now >= s.settlesAt || isClockSetBack) {
		s.settle()
	}
	return Plan{Count: int(min(s.active.permits, int64(most)))}, s.settlesAt == 0 && s.active.isReady()
}

func (s *single) offer(entry Entry, _ bool, _ int64) bool {
	if s.isClaimed(entry.Seq) {
		return true
	}
	if ranges := s.active.Keys.Ranges; len(ranges) > 0 && s.active.Type == api.Exclusive {
		slot := rangeSlot(entry.StickyKey())
		if !slices.ContainsFunc(ranges, func(r Range) bool { return r.Start <= slot && slot <= r.End }) {
			return true
		}
	}
	return s.push(entry)
}

func (s *single) push(entry Entry) bool {
	if !s.active.isReady() {
		return false
	}
	s.send(s.active, Delivery{Entry: entry, Epoch: s.active.Epoch})
	return true
}

func (s *single) redeliver(c *Consumer, _ []Seq) int64 {
	if c == s.active && s.settlesAt == 0 {
		s.rewind()
	}
	return 0
}
