package lag_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/lag"
)

func TestCaughtUp(t *testing.T) {
	s := newStage(t)
	s.acknowledgeAll(s.subscribe(pulsar.ConsumerOptions{Name: "ann"}))
	s.sendPlain(3)
	row := s.awaitReason(lag.CaughtUp)
	if row.Messages != 0 || row.OldestAge != 0 || row.ConsumerCount != 1 || row.Consumers[0].Name != "ann" {
		t.Errorf("got %+v", row)
	}
}

func TestFlowing(t *testing.T) {
	s := newStage(t)
	consumer := s.subscribe(pulsar.ConsumerOptions{ReceiverQueueSize: 5})
	s.send(100, 50, pulsar.ProducerMessage{})
	pace := time.Tick(10 * time.Millisecond)
	s.consume(consumer, func(message pulsar.Message) {
		<-pace
		_ = consumer.Ack(message)
	})
	s.await(func(row lag.Row) bool {
		return row.Reason == lag.Flowing && row.Messages < 5000 && row.Explanation == ""
	})
}

func TestNoConsumerAndTheCountInsideBatches(t *testing.T) {
	s := newStage(t)
	s.admin("topics create-partitioned-topic TOPIC -p 3")
	s.admin("topics create-subscription TOPIC -s s")
	s.admin("topics create-subscription TOPIC -s other")
	whole := s.topic
	s.topic = whole + "-partition-1"
	s.send(4, 5, pulsar.ProducerMessage{})
	s.topic = whole + "-partition-2"
	s.send(2, 5, pulsar.ProducerMessage{})
	s.topic = whole
	s.admin("topics skip TOPIC-partition-1 -s other -n 1")

	type brief struct {
		Topic, Subscription, Reason string
		Messages, Entries           int
		Estimated                   bool
	}
	full := "persistent://" + whole
	for line, want := range map[string][]brief{
		"topics lag NS": {{full, "s", "no-consumer", 30, 6, false}, {full, "other", "no-consumer", 25, 5, false}},
		"topics lag TOPIC -s s --per-partition": {
			{full + "-partition-1", "s", "no-consumer", 20, 4, false},
			{full + "-partition-2", "s", "no-consumer", 10, 2, false},
			{full + "-partition-0", "s", "caught-up", 0, 0, false},
		},
	} {
		if got := decode[[]brief](s, line); !slices.Equal(got, want) {
			t.Errorf("%s gave %+v, want %+v", line, got, want)
		}
	}
	for line, want := range map[string]int{
		"topics lag NS --max-messages 30": 0, "topics lag NS --max-messages 29": 2, "topics lag NS -s other --max-messages 29": 0,
		"topics lag NS --max-age 1h": 0, "topics lag NS -s missing": 1, "topics lag TOPIC-missing": 1, "topics lag NS-missing": 1,
	} {
		if _, stderr, code := s.try(line); code != want {
			t.Errorf("%s: exit code %d, want %d: %s", line, code, want, stderr)
		}
	}
	s.await(func(row lag.Row) bool { return row.OldestAge >= 1 })
	if _, _, code := s.try("topics lag NS --max-age 500ms"); code != 2 {
		t.Errorf("--max-age gave the exit code %d", code)
	}
}

func TestALongBacklogIsCountedOrEstimated(t *testing.T) {
	s := newStage(t)
	s.admin("topics create-subscription TOPIC -s s")
	s.send(1500, 4, pulsar.ProducerMessage{})
	row := s.awaitReason(lag.NoConsumer)
	isBundled := *adminURL == ""
	if row.Messages != 6000 || row.Entries != 1500 || isBundled && row.IsEstimate {
		t.Errorf("got %+v", row)
	}
}

func TestNoPermits(t *testing.T) {
	s := newStage(t)
	s.subscribe(pulsar.ConsumerOptions{Name: "ann", ReceiverQueueSize: 2})
	s.sendPlain(100)
	if row := s.awaitReason(lag.NoPermits); !strings.Contains(row.Explanation, "consumer ann") {
		t.Errorf("got %+v", row)
	}
}

func TestAStandbyDoesNotHideAFullQueue(t *testing.T) {
	s := newStage(t)
	s.subscribe(pulsar.ConsumerOptions{Name: "ann", ReceiverQueueSize: 2, Type: pulsar.Failover})
	s.subscribe(pulsar.ConsumerOptions{Name: "bob", ReceiverQueueSize: 2, Type: pulsar.Failover})
	s.sendPlain(100)
	s.awaitReason(lag.NoPermits)
}

func TestLimitsAndWhereTheyAreSet(t *testing.T) {
	for _, c := range []struct {
		set    string
		reason lag.Reason
		level  string
	}{
		{"namespaces set-max-unacked-messages-per-consumer NS -c 5", lag.UnackedLimit, "namespace"},
		{"topicPolicies set-max-unacked-messages-per-subscription TOPIC -m 5", lag.UnackedLimit, "topic"},
		{"namespaces set-dispatch-rate NS -md 2", lag.RateLimit, "namespace"},
		{"topicPolicies set-subscription-dispatch-rate TOPIC -md 2 -dt 60", lag.RateLimit, "topic"},
		{"topicPolicies set-subscription-dispatch-rate TOPIC -s s -md 2", lag.RateLimit, "subscription"},
	} {
		t.Run(strings.Fields(c.set)[1]+" on "+c.level, func(t *testing.T) {
			s := newStage(t)
			s.admin("topics create-subscription TOPIC -s s")
			s.admin(c.set)
			s.sendPlain(2000)
			consumer := s.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared, ReceiverQueueSize: 10})
			s.consume(consumer, func(message pulsar.Message) {
				if c.reason == lag.RateLimit {
					_ = consumer.Ack(message)
				}
			})
			row := s.awaitReason(c.reason)
			if row.LimitSetOn != c.level {
				t.Errorf("got %+v", row)
			}
			if shown := s.admin(strings.TrimPrefix(row.Command, "pulsar-admin ")); !strings.ContainsAny(shown, "25") {
				t.Errorf("%s does not show the limit: %s", row.Command, shown)
			}
		})
	}
}

func TestRedelivering(t *testing.T) {
	for name, kind := range map[string]pulsar.SubscriptionType{"shared": pulsar.Shared, "exclusive": pulsar.Exclusive} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			consumer := s.subscribe(pulsar.ConsumerOptions{Type: kind, NackRedeliveryDelay: 30 * time.Millisecond})
			s.sendPlain(3)
			s.consume(consumer, consumer.Nack)
			row := s.awaitReason(lag.Redelivering)
			first := decode[[]struct{ MessageID string }](s, "topics peek-messages TOPIC -s s")[0].MessageID
			if row.OldestID != first {
				t.Errorf("the oldest is %s, but the row is %+v", first, row)
			}
		})
	}
}

func TestKeyBlocked(t *testing.T) {
	s := newStage(t)
	s.subscribe(pulsar.ConsumerOptions{Name: "ann", Type: pulsar.KeyShared})
	s.sendPlain(50)
	s.await(func(row lag.Row) bool { return row.Unacked == 50 })
	s.acknowledgeAll(s.subscribe(pulsar.ConsumerOptions{Name: "bob", Type: pulsar.KeyShared}))
	s.sendPlain(50)
	if row := s.awaitReason(lag.KeyBlocked); !strings.Contains(row.Explanation, "consumer ann") {
		t.Errorf("got %+v", row)
	}
}

func TestOpenTransaction(t *testing.T) {
	s := newStage(t)
	s.acknowledgeAll(s.subscribe(pulsar.ConsumerOptions{}))
	txn, err := s.client.NewTransaction(time.Hour)
	s.check(err)
	s.send(1, 1, pulsar.ProducerMessage{Transaction: txn})
	s.sendPlain(3)
	row := s.awaitReason(lag.OpenTransaction)
	s.admin(strings.TrimPrefix(row.Command, "pulsar-admin "))
	s.check(txn.Commit(t.Context()))
	s.awaitReason(lag.CaughtUp)
}

func TestDelayed(t *testing.T) {
	s := newStage(t)
	s.acknowledgeAll(s.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared}))
	s.send(3, 1, pulsar.ProducerMessage{DeliverAfter: time.Hour})
	if row := s.awaitReason(lag.Delayed); row.Delayed != 3 {
		t.Errorf("got %+v", row)
	}
}

func TestProducersThatAQuotaBlocks(t *testing.T) {
	s := newStage(t)
	s.admin("topics create-subscription TOPIC -s s")
	s.sendPlain(100)
	s.admin("namespaces set-backlog-quota NS --limit 1K --policy consumer_backlog_eviction")
	if row := s.awaitReason(lag.NoConsumer); row.ProducersBlockedBy != "" {
		t.Errorf("a quota that drops messages blocks nobody, but the row is %+v", row)
	}
	s.admin("namespaces set-backlog-quota NS --limit 1K --policy producer_exception")
	s.await(func(row lag.Row) bool { return row.ProducersBlockedBy == "backlog-quota" })
}

func TestProducersThatARateSlows(t *testing.T) {
	s := newStage(t)
	s.admin("namespaces set-publish-rate NS -m 5")
	s.admin("topics create-subscription TOPIC -s s")
	producer, err := s.client.CreateProducer(pulsar.ProducerOptions{Topic: s.topic, DisableBatching: true})
	s.check(err)
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for t.Context().Err() == nil {
			_, _ = producer.Send(t.Context(), &pulsar.ProducerMessage{})
		}
	}()
	s.await(func(row lag.Row) bool { return row.ProducersBlockedBy == "publish-rate" })
}

func TestTrends(t *testing.T) {
	start := time.Now()
	earlier := lag.Report{At: start, Rows: []lag.Row{{Topic: "a", Messages: 1000}, {Topic: "b", Messages: 10}}}
	later := lag.Report{
		At:   start.Add(2 * time.Second),
		Rows: []lag.Row{{Topic: "a", Messages: 900}, {Topic: "b", Messages: 15}, {Topic: "c"}},
	}
	later.AddTrends(earlier)
	lines := strings.Split(later.Table(0, true), "\n")
	for i, want := range []string{"-50.0 18s", "+2.5 -", "- -"} {
		if got := strings.Join(strings.Fields(lines[i+1])[7:], " "); got != want {
			t.Errorf("row %d ends with %q, want %q", i, got, want)
		}
	}
}

func TestTopHasRatesAtOnceAndCountsMessages(t *testing.T) {
	s := newStage(t)
	s.admin("topics create-subscription TOPIC -s s")
	s.send(4, 5, pulsar.ProducerMessage{})
	type load struct{ MsgBacklog, MsgRateIn float64 }
	if got := decode[[]load](s, "topics top NS")[0]; got != (load{MsgBacklog: 20}) {
		t.Errorf("got %+v", got)
	}
	producer, err := s.client.CreateProducer(pulsar.ProducerOptions{Topic: s.topic, DisableBatching: true})
	s.check(err)
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for t.Context().Err() == nil {
			_, _ = producer.Send(t.Context(), &pulsar.ProducerMessage{})
		}
	}()
	if got := decode[[]load](s, "topics top NS")[0]; got.MsgRateIn == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAllPartitions(t *testing.T) {
	s := newStage(t)
	s.admin("topics create-partitioned-topic TOPIC -p 3")
	s.admin("topics create-subscription TOPIC -s s")
	s.admin("topics create-subscription TOPIC -s keeps")
	whole := s.topic
	for _, suffix := range []string{"-partition-0", "-partition-2"} {
		s.topic = whole + suffix
		s.send(2, 3, pulsar.ProducerMessage{})
	}
	s.topic = whole
	full := "persistent://" + whole

	for _, verb := range []string{
		"stats", "peek-messages -s s", "examine-messages", "analyze-backlog -s s", "get-backlog-size",
		"get-message-id -d 2020-01-01T00:00:00Z", "last-message-id", "reset-cursor -s s -m earliest",
	} {
		_, stderr, code := s.try("topics " + verb + " TOPIC")
		lines := strings.Split(strings.TrimSpace(stderr), "\n")
		if code != 1 || !strings.Contains(stderr, "--all-partitions") || lines[len(lines)-1] != "Reason: "+lines[0] {
			t.Errorf("%s without the flag: exit code %d: %s", verb, code, stderr)
		}
	}
	if _, stderr, _ := s.try("topics stats TOPIC-missing"); strings.Contains(stderr, "--all-partitions") {
		t.Errorf("the flag is named for a missing topic: %s", stderr)
	}

	type ofTopic struct{ Topic string }
	both := []ofTopic{{full + "-partition-0"}, {full + "-partition-2"}}
	for _, verb := range []string{"peek-messages -s s", "examine-messages"} {
		if got := decode[[]ofTopic](s, "topics "+verb+" TOPIC --all-partitions"); !slices.Equal(got, both) {
			t.Errorf("%s gave %v", verb, got)
		}
	}
	type counts struct{ Entries, Messages int }
	if got := decode[counts](s, "topics analyze-backlog TOPIC -s s --all-partitions"); got != (counts{4, 12}) {
		t.Errorf("analyze-backlog gave %+v", got)
	}
	sizeOf := func(arguments string) int { return decode[int](s, "topics get-backlog-size "+arguments) }
	if got, want := sizeOf(
		"TOPIC --all-partitions",
	), sizeOf("TOPIC-partition-0")+sizeOf("TOPIC-partition-2"); got != want ||
		got == 0 {
		t.Errorf("get-backlog-size gave %d, want %d", got, want)
	}
	for verb, want := range map[string]int{"last-message-id": 1, "get-message-id -d 2020-01-01T00:00:00Z": 0} {
		ids := decode[map[string]*struct{ EntryID int }](s, "topics "+verb+" TOPIC --all-partitions")
		if len(ids) != 3 || ids[full+"-partition-2"].EntryID != want {
			t.Errorf("%s gave %+v", verb, ids)
		}
	}
	future := time.Now().Add(time.Hour)
	for _, move := range []struct {
		flags   string
		backlog int
	}{
		{"-m latest --all-partitions", 0}, {"-m earliest --all-partitions", 4},
		{"-t " + future.Format(time.RFC3339), 0}, {"-t 1h30m", 4},
		{fmt.Sprint("-t ", future.UnixMilli()), 0}, {"-t 2020-01-01 --all-partitions", 4},
	} {
		s.admin("topics reset-cursor TOPIC -s s " + move.flags)
		stats := decode[struct {
			Subscriptions map[string]struct{ MsgBacklog int }
		}](s, "topics stats TOPIC --all-partitions")
		if got := stats.Subscriptions["s"].MsgBacklog; got != move.backlog {
			t.Errorf("after %s the backlog is %d, want %d", move.flags, got, move.backlog)
		}
	}
	if _, stderr, _ := s.try(
		"topics reset-cursor TOPIC -s s -m 1:1 --all-partitions",
	); !strings.Contains(stderr, "earliest or latest") {
		t.Errorf("an id was not refused: %s", stderr)
	}
}
