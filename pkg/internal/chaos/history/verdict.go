package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fault is a kind of broken promise.
type Fault string

// The faults. More events can clear Lost and Stalled, and none of the others.
const (
	Lost        Fault = "lost"
	Stalled     Fault = "stalled"
	Reordered   Fault = "reordered"
	Duplicated  Fault = "duplicated"
	Uncommitted Fault = "uncommitted"
	ReusedID    Fault = "reused id"
	Corrupted   Fault = "corrupted"
	Phantom     Fault = "phantom"
)

const (
	// maxViolations bounds the memory that a broken broker can make the checker use.
	maxViolations = 100
	// disturbancesShown is how many of the disturbances before a violation are listed with it.
	disturbancesShown = 6
)

// Violation is a broken promise, with the events that show it and the disturbances that came just before.
type Violation struct {
	Fault  Fault
	Text   string
	Events []Event
}

func (v Violation) String() string {
	lines := []string{fmt.Sprintf("%s: %s", v.Fault, v.Text)}
	for _, e := range v.Events {
		lines = append(lines, e.String())
	}
	return strings.Join(lines, "\n  ")
}

func (c *Checker) report(fault Fault, text string, events ...Event) {
	if len(c.violations) < maxViolations {
		c.violations = append(c.violations, c.violation(fault, text, events))
	}
}

func (c *Checker) violation(fault Fault, text string, events []Event) Violation {
	var last int64
	for _, e := range events {
		last = max(last, e.Millis)
	}
	end := len(c.disturbances)
	for len(events) > 0 && end > 0 && c.disturbances[end-1].Millis > last {
		end--
	}
	events = slices.Concat(c.disturbances[max(0, end-disturbancesShown):end], events)
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Millis, b.Millis) })
	return Violation{fault, text, events}
}

// Violations returns the promises that are broken, whatever happens next.
func (c *Checker) Violations() []Violation { return slices.Clone(c.violations) }

// Outstanding returns the promises that are broken if the history ends here: each producer that has not resumed
// and finished, and each subscription that is still owed a message.
func (c *Checker) Outstanding() []Violation {
	var found []Violation
	owed := map[string][]*message{}
	for _, name := range slices.Sorted(maps.Keys(c.producers)) {
		p := c.producers[name]
		found = append(found, c.stalled(p)...)
		for _, m := range p.messages {
			if m.isOwed() {
				owed[p.Topic] = append(owed[p.Topic], m)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.subscriptions)) {
		s := c.subscriptions[name]
		found = append(found, c.lost(s, owed[s.Topic])...)
	}
	return found
}

// isOwed reports whether every subscription must get the message.
// That includes one without a receipt that any of them got, since it is then known to be stored.
func (m *message) isOwed() bool { return m.delivery != nil || m.isPromised() }

// isPromised reports whether the message was confirmed, and its transaction committed if it has one.
func (m *message) isPromised() bool {
	if m.answer == nil || m.answer.Kind != Confirm {
		return false
	}
	return m.txn == nil || m.txn.proof != nil
}

func (c *Checker) stalled(p *producer) []Violation {
	unanswered := slices.IndexFunc(p.messages, func(m *message) bool { return m.answer == nil })
	var events []Event
	var text string
	switch {
	case unanswered >= 0:
		text = "has no answer to a send"
		events = append(events, p.messages[unanswered].send)
	case !slices.ContainsFunc(p.messages[p.sentBeforeHeal:], (*message).isPromised):
		text = "has published nothing since the disturbances ended"
	case !p.finished:
		text = "has not finished"
	default:
		return nil
	}
	return []Violation{c.violation(Stalled, p.Name+" "+text, events)}
}

func (c *Checker) lost(s *subscription, owed []*message) []Violation {
	if s.Compacted {
		owed = lastOfEachKey(owed)
	}
	var missing []*message
	for _, m := range owed {
		if _, isReceived := s.received[m]; !isReceived {
			missing = append(missing, m)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	first := slices.MinFunc(missing, func(a, b *message) int { return cmp.Compare(a.send.Millis, b.send.Millis) })
	events := []Event{first.send}
	for _, e := range []*Event{first.answer, first.delivery, s.rewind} {
		if e != nil {
			events = append(events, *e)
		}
	}
	if first.txn != nil {
		events = append(events, *first.txn.proof)
	}
	text := fmt.Sprintf("%s lacks %d of %d messages, first %s", s.Name, len(missing), len(owed), first.send.message())
	return []Violation{c.violation(Lost, text, events)}
}

func lastOfEachKey(messages []*message) []*message {
	last := map[string]*message{}
	for _, m := range messages {
		last[m.send.Key] = m
	}
	return slices.Collect(maps.Values(last))
}
