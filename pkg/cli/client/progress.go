package client

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// progress remembers what was printed, so that a command that moves to a new broker neither repeats nor misses a message.
type progress struct {
	// isDurable means that the broker remembers all but the printed part of a batch, which is acknowledged only as a whole.
	isDurable bool
	// isOrdered means that an earlier message is always a repeat. Otherwise it is one only until a new message has come.
	isOrdered bool
	// start and firstTime say what is due in a topic or partition that next does not have.
	start     position
	firstTime int64

	next     map[string]position
	caughtUp map[string]bool
}

// resume is called before each new subscription.
func (p *progress) resume() {
	if p.caughtUp = map[string]bool{}; p.next == nil {
		p.next = map[string]position{}
	}
}

func (p *progress) due(topic string) position {
	if next, ok := p.next[topic]; ok {
		return next
	}
	return p.start
}

func (p *progress) isNew(message pulsar.Message) bool {
	topic, at := message.Topic(), positionOf(message.ID())
	switch due := p.due(topic); {
	case p.caughtUp[topic] && !p.isOrdered, strings.HasPrefix(topic, string(names.NonPersistent)):
		return true
	case p.isDurable:
		return at.ledger != due.ledger || at.entry != due.entry || at.index >= due.index
	default:
		return !at.isBefore(due) && message.PublishTime().UnixMilli() >= p.firstTime
	}
}

func (p *progress) advance(message pulsar.Message) {
	topic, next := message.Topic(), positionOf(message.ID())
	if next.index++; p.isDurable || p.due(topic).isBefore(next) {
		p.next[topic] = next
	}
	p.caughtUp[topic] = true
}

// topicSet is a topic with its partitions or, if there is a pattern, all the topics of its namespace that match.
type topicSet struct {
	name    names.Topic
	pattern *regexp.Regexp
}

func (s topicSet) has(topic names.Topic) bool {
	if s.pattern != nil {
		return s.pattern.MatchString(topic.Base().Local)
	}
	return topic == s.name || topic.Base() == s.name
}

// markEnds notes where the topics end now, because "latest" would be further on at the next broker.
// It is needed only on a broker that may leave, and comes before subscribing so that no message falls in between.
func (p *progress) markEnds(l *link, topics topicSet, isInclusive bool) error {
	if l.lease == nil || !l.lease.IsGuest() || !topics.name.IsPersistent() {
		return nil
	}
	var all []string
	if err := l.getFromHolder(rest.DomainPath(topics.name.Namespace, names.Persistent), &all); err != nil {
		return err
	}
	for _, name := range all {
		topic, err := names.ParseTopic(name)
		if err != nil || !topics.has(topic) {
			continue
		}
		last := struct {
			LedgerID, EntryID int64
			BatchIndex        int32
		}{LedgerID: -1}
		if err := l.getFromHolder(rest.TopicPath(topic)+"/lastMessageId", &last); err != nil {
			return err
		}
		if p.next[name] = afterEntry(last.LedgerID, last.EntryID); isInclusive {
			p.next[name] = position{last.LedgerID, last.EntryID, last.BatchIndex}
		}
	}
	return nil
}

// getFromHolder leaves the result as it is if there is no such thing.
func (l *link) getFromHolder(path string, result any) error {
	response, err := l.lease.Admin().Do(l.usable, rest.Request{Method: http.MethodGet, Path: path})
	if api.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	if err == nil {
		return json.Unmarshal(response.Body, result)
	}
	if l.isOrphaned() {
		return errMoved
	}
	return fmt.Errorf("find the end of the topic: %w", err)
}
