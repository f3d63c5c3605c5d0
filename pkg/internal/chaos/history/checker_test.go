package history_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

// The helpers make the events of the producer p, whose message n has the sum n and the key "odd" or "even".

func send(number int) history.Event {
	key := []string{"even", "odd"}[number%2]
	return history.Event{Kind: history.Send, Producer: "p", Number: number, Key: key, Sum: uint32(number)}
}

func sendInTxn(number int) history.Event {
	return with(send(number), func(e *history.Event) { e.Txn = "x" })
}

func confirm(number int, entry int64) history.Event {
	return history.Event{Kind: history.Confirm, Producer: "p", Number: number, ID: &history.ID{Entry: entry}}
}

func fail(number int) history.Event {
	return history.Event{Kind: history.Fail, Producer: "p", Number: number}
}

func receive(subscription string, number int, entry int64) history.Event {
	event := send(number)
	event.Kind = history.Receive
	event.Subscription = subscription
	event.ID = &history.ID{Entry: entry}
	return event
}

func rewind(after *history.ID) history.Event {
	return history.Event{Kind: history.Rewind, Subscription: "s", ID: after}
}

func with(event history.Event, change func(*history.Event)) history.Event {
	change(&event)
	return event
}

// published sends messages from 1 on, and confirms each at the entry with its number.
func published(count int) []history.Event {
	var events []history.Event
	for number := 1; number <= count; number++ {
		events = append(events, send(number), confirm(number, int64(number)))
	}
	return events
}

// received delivers those messages to the subscription s.
func received(numbers ...int) []history.Event {
	var events []history.Event
	for _, number := range numbers {
		events = append(events, receive("s", number, int64(number)))
	}
	return events
}

func list(events ...history.Event) []history.Event { return events }

// example is a history of the producer p and the subscription s, both in east.
type example struct {
	name         string
	deduplicated bool
	order        history.Order
	compacted    bool
	// remote adds the subscription r, in west.
	remote bool
	events [][]history.Event
	// want is empty for a sound history.
	want history.Fault
}

func (e example) check(t *testing.T, events []history.Event) []history.Violation {
	t.Helper()
	subscriptions := []history.Subscription{
		{Name: "s", Cluster: "east", Topic: "t", Order: e.order, Compacted: e.compacted},
		{Name: "elsewhere", Cluster: "east", Topic: "other"},
	}
	if e.remote {
		subscriptions = append(subscriptions, history.Subscription{Name: "r", Cluster: "west", Topic: "t"})
	}
	producers := []history.Producer{{Name: "p", Cluster: "east", Topic: "t", Deduplicated: e.deduplicated}}
	checker := history.NewChecker(producers, subscriptions)
	for i, event := range events {
		event.Millis = int64(i)
		if err := checker.Add(event); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Concat(checker.Violations(), checker.Outstanding())
}

func (e example) expect(t *testing.T, events []history.Event) {
	t.Helper()
	found := e.check(t, events)
	if e.want == "" && len(found) == 0 {
		return
	}
	if len(found) != 1 || found[0].Fault != e.want {
		t.Errorf("want the fault %q alone, got %v", e.want, found)
	}
}

var (
	heal      = history.Event{Kind: history.Heal}
	finish    = history.Event{Kind: history.Finish, Producer: "p"}
	commit    = history.Event{Kind: history.Commit, Txn: "x"}
	committed = history.Event{Kind: history.Committed, Txn: "x"}
)

// expectEach puts each example between the end of the disturbances and the producer's finish.
func expectEach(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			e.expect(t, slices.Concat(list(heal), slices.Concat(e.events...), list(finish)))
		})
	}
}

func TestLoss(t *testing.T) {
	takenForDuplicate := with(confirm(2, 0), func(e *history.Event) { e.ID = nil })
	expectEach(t, []example{{
		name:   "all arrive, some again",
		events: [][]history.Event{published(3), received(1, 2, 1, 2, 3)},
	}, {
		name:   "a confirmed message does not arrive",
		events: [][]history.Event{published(3), received(1, 3)},
		want:   history.Lost,
	}, {
		name:   "one that was confirmed as a duplicate does not arrive",
		events: [][]history.Event{published(1), list(send(2), takenForDuplicate), received(1)},
		want:   history.Lost,
	}, {
		name:   "a failed message does not arrive",
		events: [][]history.Event{published(1), list(send(2), fail(2)), received(1)},
	}, {
		name:   "a failed message arrives on one subscription alone",
		remote: true,
		events: [][]history.Event{published(1), list(send(2), fail(2), receive("r", 1, 1)), received(1, 2)},
		want:   history.Lost,
	}, {
		name:   "a message is not replicated",
		remote: true,
		events: [][]history.Event{published(1), received(1)},
		want:   history.Lost,
	}, {
		name:      "compaction drops an older value",
		compacted: true,
		events:    [][]history.Event{published(3), received(2, 3)},
	}, {
		name:      "compaction drops the last value",
		compacted: true,
		events:    [][]history.Event{published(3), received(1, 2)},
		want:      history.Lost,
	}})
}

func TestSeeks(t *testing.T) {
	toFirst := list(rewind(&history.ID{Entry: 1}))
	secondOfBatch := with(receive("s", 2, 1), func(e *history.Event) { e.ID.Batch = 1 })
	expectEach(t, []example{{
		name:   "all after the target comes again",
		order:  history.ByProducer,
		events: [][]history.Event{published(3), received(1, 2, 3), toFirst, received(2, 3)},
	}, {
		name:   "a message is passed over",
		events: [][]history.Event{published(3), received(1, 2, 3), toFirst, received(3)},
		want:   history.Lost,
	}, {
		name:   "the rest of a batch is passed over",
		events: [][]history.Event{published(1), list(send(2), fail(2)), received(1), list(secondOfBatch), toFirst},
		want:   history.Lost,
	}, {
		name:   "a seek to the start leaves out the first",
		events: [][]history.Event{published(2), received(1, 2), list(rewind(nil)), received(2)},
		want:   history.Lost,
	}, {
		name:   "they come again in another order",
		order:  history.ByProducer,
		events: [][]history.Event{published(3), received(1, 2, 3), toFirst, received(3, 2)},
		want:   history.Reordered,
	}})
}

func TestOrder(t *testing.T) {
	inOtherPartition := with(receive("s", 2, 2), func(e *history.Event) { e.ID.Partition = 1 })
	expectEach(t, []example{{
		name:   "a producer's messages change places",
		order:  history.ByProducer,
		events: [][]history.Event{published(2), received(2, 1)},
		want:   history.Reordered,
	}, {
		name:   "redeliveries go back",
		order:  history.ByProducer,
		events: [][]history.Event{published(3), received(1, 2, 1, 3)},
	}, {
		name:   "partitions overtake each other",
		order:  history.ByProducer,
		events: [][]history.Event{published(1), list(send(2), fail(2), inOtherPartition), received(1)},
	}, {
		name:   "keys overtake each other",
		order:  history.ByKey,
		events: [][]history.Event{published(3), received(2, 1, 3)},
	}, {
		name:   "a key's messages change places",
		order:  history.ByKey,
		events: [][]history.Event{published(3), received(3, 2, 1)},
		want:   history.Reordered,
	}, {
		name:   "no order is promised",
		events: [][]history.Event{published(3), received(3, 2, 1)},
	}})
}

func TestIdentity(t *testing.T) {
	first := receive("s", 1, 1)
	expectEach(t, []example{{
		name:         "stored twice under deduplication",
		deduplicated: true,
		events:       [][]history.Event{published(1), list(first, receive("s", 1, 2))},
		want:         history.Duplicated,
	}, {
		name:   "stored twice without it",
		events: [][]history.Event{published(1), list(first, receive("s", 1, 2))},
	}, {
		name:         "another id in another cluster",
		deduplicated: true,
		remote:       true,
		events:       [][]history.Event{published(1), list(first, receive("r", 1, 7))},
	}, {
		name:         "replicated twice",
		deduplicated: true,
		remote:       true,
		events:       [][]history.Event{published(1), list(first, receive("r", 1, 7), receive("r", 1, 8))},
		want:         history.Duplicated,
	}, {
		name:   "an id is given out again",
		events: [][]history.Event{published(1), list(first, send(2), confirm(2, 1), receive("s", 2, 1))},
		want:   history.ReusedID,
	}, {
		name:   "another payload",
		events: [][]history.Event{published(1), list(with(first, func(e *history.Event) { e.Sum++ }))},
		want:   history.Corrupted,
	}, {
		name:   "another key",
		events: [][]history.Event{published(1), list(with(first, func(e *history.Event) { e.Key = "" }))},
		want:   history.Corrupted,
	}, {
		name:   "a message that was never sent",
		events: [][]history.Event{published(1), received(1, 2)},
		want:   history.Phantom,
	}, {
		name:   "a message of another topic",
		events: [][]history.Event{published(1), list(first, receive("elsewhere", 1, 1))},
		want:   history.Phantom,
	}})
}

func TestTransactions(t *testing.T) {
	inTxn := list(sendInTxn(2), confirm(2, 2), sendInTxn(3), confirm(3, 3))
	open := slices.Concat(published(1), received(1), inTxn)
	expectEach(t, []example{{
		name:   "aborted and hidden",
		events: [][]history.Event{open},
	}, {
		name:   "aborted and delivered",
		events: [][]history.Event{open, received(2)},
		want:   history.Uncommitted,
	}, {
		name:   "delivered before its commit",
		events: [][]history.Event{open, received(2), list(commit, committed), received(2, 3)},
		want:   history.Uncommitted,
	}, {
		name:   "committed and not delivered",
		events: [][]history.Event{open, list(commit, committed)},
		want:   history.Lost,
	}, {
		name:   "a commit without an answer delivers nothing",
		events: [][]history.Event{open, list(commit)},
	}, {
		name:   "a commit without an answer delivers all",
		events: [][]history.Event{open, list(commit), received(2, 3)},
	}, {
		name:   "a commit without an answer delivers a part",
		events: [][]history.Event{open, list(commit), received(2)},
		want:   history.Lost,
	}})
}

func TestProducersMustResume(t *testing.T) {
	examples := []example{{
		name:   "nothing is sent afterwards",
		events: [][]history.Event{published(1), received(1), list(heal, finish)},
	}, {
		name:   "all that is sent afterwards fails",
		events: [][]history.Event{list(heal, send(1), fail(1), finish)},
	}, {
		name:   "a send is never answered",
		events: [][]history.Event{list(heal), published(1), received(1), list(send(2), finish)},
	}, {
		name:   "it never finishes",
		events: [][]history.Event{list(heal), published(1), received(1)},
	}}
	for _, e := range examples {
		e.want = history.Stalled
		t.Run(e.name, func(t *testing.T) { e.expect(t, slices.Concat(e.events...)) })
	}
}

func TestViolationShowsItsMessageAndWhatCameBefore(t *testing.T) {
	kill := history.Event{Kind: history.Disturb, Note: "kill east"}
	events := list(send(1), kill, confirm(1, 1), heal, send(2), confirm(2, 2), receive("s", 2, 2), finish)
	found := example{}.check(t, events)
	want := strings.Join([]string{
		"lost: s lacks 1 of 2 messages, first p#1",
		"       0 ms  send p#1",
		"       1 ms  disturb kill east",
		"       2 ms  confirm p#1 at 0:1:0:0",
	}, "\n")
	if len(found) != 1 || found[0].String() != want {
		t.Errorf("got %v, want %s", found, want)
	}
}

func TestMalformedHistoryIsRefused(t *testing.T) {
	for _, event := range list(send(2), confirm(1, 1), commit, receive("s", 1, 1), history.Event{Kind: "other"}) {
		checker := history.NewChecker([]history.Producer{{Name: "p"}}, nil)
		if checker.Add(event) == nil {
			t.Errorf("a history may start with: %s", event)
		}
	}
}
