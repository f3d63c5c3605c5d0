package subscription

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// single is Exclusive and Failover: one consumer is sent everything, in order, and redelivery is a rewind.
type single struct {
	*Subscription
	active *Consumer
	// ranked has the consumers by priority, then by name, then in the order in which they came.
	ranked []*Consumer
	// settlesAt is when a change of the active consumer takes effect, or 0. The wait lets the last one's acks arrive.
	settlesAt int64
}

func (s *single) add(c *Consumer, now int64) error {
	if c.Type == api.Failover {
		c.ringDistance = ringDistance(s.config.Topic, c.Name)
	}
	after := sort.Search(len(s.ranked), func(i int) bool {
		return cmp.Or(cmp.Compare(s.ranked[i].Priority, c.Priority), cmp.Compare(s.ranked[i].Name, c.Name)) > 0
	})
	s.ranked = slices.Insert(s.ranked, after, c)
	if !s.elect(now) && c.Type == api.Failover {
		c.Sink.SetActive(false)
	}
	return nil
}

func (s *single) remove(c *Consumer, now int64) {
	at := slices.Index(s.ranked, c)
	s.ranked = slices.Delete(s.ranked, at, at+1)
	s.elect(now)
}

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
	level := s.ranked[0].Priority
	best := s.ranked[:sort.Search(len(s.ranked), func(i int) bool { return s.ranked[i].Priority > level })]
	if s.config.Partition >= 0 && !s.config.FailoverRing {
		return best[s.config.Partition%len(best)]
	}
	nearest := best[0]
	for _, c := range best {
		if c.ringDistance <= nearest.ringDistance { // Of two consumers on one point, Pulsar keeps the later.
			nearest = c
		}
	}
	return nearest
}

// ringDistance places a consumer at 100 points of a ring, as Pulsar does.
// A topic belongs to the next point after its own.
func ringDistance(topic, consumer string) int {
	const points = 100
	from := hash([]byte(topic))
	nearest := math.MaxInt32
	for i := range points {
		at := hash([]byte(consumer + strconv.Itoa(i)))
		nearest = min(nearest, (at-from)&math.MaxInt32)
	}
	return nearest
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
	return Plan{Count: s.entriesFor(s.active.permits, most)}, s.settlesAt == 0 && s.active.isReady()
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
