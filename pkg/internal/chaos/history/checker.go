package history

import "fmt"

// Checker takes the events of one history in order. It is for one goroutine at a time.
type Checker struct {
	producers     map[string]*producer
	subscriptions map[string]*subscription
	transactions  map[string]*transaction
	// owners has the first event that named each id.
	owners       map[place]Event
	disturbances []Event
	healed       bool
	violations   []Violation
}

type producer struct {
	Producer
	// messages is indexed by a message's number less one.
	messages []*message
	// sentBeforeHeal is how many of the messages were sent before the disturbances ended.
	sentBeforeHeal int
	finished       bool
}

type message struct {
	send Event
	// answer is the Confirm or the Fail, and delivery the first Receive on any subscription.
	answer, delivery *Event
	// stored has the first event that gave the message an id, by cluster.
	stored map[string]Event
	txn    *transaction
}

type transaction struct {
	commitAsked bool
	// proof shows that it was committed: the success of the commit, or the delivery of one of its messages.
	proof *Event
}

type subscription struct {
	Subscription
	// received has the id of each message that the subscription is no longer owed.
	received map[*message]ID
	// newest has the delivery with the highest number in each sequence whose order is promised.
	newest map[sequence]Event
	rewind *Event
}

type sequence struct {
	partition     int
	producer, key string
}

type place struct {
	cluster, topic string
	id             ID
}

// NewChecker returns a checker for a history of these clients.
func NewChecker(producers []Producer, subscriptions []Subscription) *Checker {
	c := &Checker{
		producers:     map[string]*producer{},
		subscriptions: map[string]*subscription{},
		transactions:  map[string]*transaction{},
		owners:        map[place]Event{},
	}
	for _, p := range producers {
		c.producers[p.Name] = &producer{Producer: p}
	}
	for _, s := range subscriptions {
		c.subscriptions[s.Name] = &subscription{
			Subscription: s,
			received:     map[*message]ID{},
			newest:       map[sequence]Event{},
		}
	}
	return c
}

// Add checks the next event. An error means that the history is malformed, which is not the broker's fault.
func (c *Checker) Add(e Event) error {
	var wellFormed bool
	switch e.Kind {
	case Send:
		wellFormed = c.send(e)
	case Confirm, Fail:
		wellFormed = c.answer(e)
	case Commit, Committed:
		wellFormed = c.commit(e)
	case Receive:
		wellFormed = c.receive(e)
	case Rewind:
		wellFormed = c.rewind(e)
	case Finish:
		wellFormed = c.finish(e)
	case Disturb, Heal:
		c.disturb(e)
		return nil
	case Remark:
		return nil
	}
	if !wellFormed {
		return fmt.Errorf("this event does not fit the history before it: %s", e)
	}
	return nil
}

func (c *Checker) send(e Event) bool {
	p := c.producers[e.Producer]
	if p == nil || e.Number != len(p.messages)+1 {
		return false
	}
	m := &message{send: e, stored: map[string]Event{}}
	if e.Txn != "" {
		if c.transactions[e.Txn] == nil {
			c.transactions[e.Txn] = &transaction{}
		}
		m.txn = c.transactions[e.Txn]
	}
	p.messages = append(p.messages, m)
	if !c.healed {
		p.sentBeforeHeal++
	}
	return true
}

// find returns nil for a message that was never sent.
func (c *Checker) find(name messageName) *message {
	p := c.producers[name.producer]
	if p == nil || name.number < 1 || name.number > len(p.messages) {
		return nil
	}
	return p.messages[name.number-1]
}

func (c *Checker) answer(e Event) bool {
	m := c.find(e.message())
	if m == nil || m.answer != nil {
		return false
	}
	m.answer = &e
	if e.ID != nil {
		c.checkID(c.producers[e.Producer].Cluster, m, e)
	}
	return true
}

func (c *Checker) commit(e Event) bool {
	txn := c.transactions[e.Txn]
	if txn == nil {
		return false
	}
	if e.Kind == Commit {
		txn.commitAsked = true
	} else {
		txn.proof = &e
	}
	return txn.commitAsked
}

func (c *Checker) finish(e Event) bool {
	p := c.producers[e.Producer]
	if p == nil {
		return false
	}
	p.finished = true
	return true
}

func (c *Checker) disturb(e Event) {
	c.disturbances = append(c.disturbances, e)
	c.healed = e.Kind == Heal
}

func (c *Checker) receive(e Event) bool {
	s := c.subscriptions[e.Subscription]
	if s == nil || e.ID == nil {
		return false
	}
	m := c.find(e.message())
	if m == nil || c.producers[e.Producer].Topic != s.Topic {
		c.report(Phantom, fmt.Sprintf("%s got a message that nobody sent to its topic", s.Name), e)
		return true
	}
	if e.Sum != m.send.Sum || e.Key != m.send.Key {
		c.report(Corrupted, fmt.Sprintf("%s got %s with another payload or key", s.Name, e.message()), m.send, e)
	}
	c.checkID(s.Cluster, m, e)
	if m.txn != nil && !m.txn.commitAsked {
		text := fmt.Sprintf("%s got %s, whose transaction nobody had asked to commit", s.Name, e.message())
		c.report(Uncommitted, text, m.send, e)
		return true
	}
	if m.delivery == nil {
		m.delivery = &e
	}
	if m.txn != nil && m.txn.proof == nil {
		m.txn.proof = &e
	}
	if _, isRedelivery := s.received[m]; !isRedelivery {
		s.received[m] = *e.ID
		c.checkOrder(s, e)
	}
	return true
}

// checkID wants one message for each id and, under deduplication, one id for each message.
func (c *Checker) checkID(cluster string, m *message, e Event) {
	p := c.producers[e.Producer]
	at := place{cluster, p.Topic, *e.ID}
	owner, isTaken := c.owners[at]
	if isTaken && owner.message() == e.message() {
		return
	}
	if isTaken {
		c.report(ReusedID, fmt.Sprintf("the id %s of %s in %s names two messages", e.ID, p.Topic, cluster), owner, e)
	}
	c.owners[at] = e
	first, isStored := m.stored[cluster]
	if !isStored {
		m.stored[cluster] = e
	} else if p.Deduplicated && *first.ID != *e.ID {
		c.report(Duplicated, fmt.Sprintf("%s is stored twice in %s", e.message(), cluster), m.send, first, e)
	}
}

// checkOrder looks at first deliveries alone, because a broker may deliver again what it has delivered.
func (c *Checker) checkOrder(s *subscription, e Event) {
	if s.Order == Unordered {
		return
	}
	key := s.sequenceOf(e)
	newest := s.newest[key]
	if e.Number > newest.Number {
		s.newest[key] = e
		return
	}
	text := fmt.Sprintf("%s got %s before %s", s.Name, newest.message(), e.message())
	c.report(Reordered, text, c.find(e.message()).send, newest, e)
}

func (s *subscription) sequenceOf(e Event) sequence {
	key := sequence{partition: e.ID.Partition, producer: e.Producer}
	if s.Order == ByKey {
		key.key = e.Key
	}
	return key
}

// rewind forgets deliveries, so that they are owed again, and in order. The topic must have one partition.
func (c *Checker) rewind(e Event) bool {
	s := c.subscriptions[e.Subscription]
	if s == nil {
		return false
	}
	s.rewind = &e
	clear(s.newest)
	for m, id := range s.received {
		if e.ID == nil || id.isAfter(*e.ID) {
			delete(s.received, m)
		}
	}
	return true
}
