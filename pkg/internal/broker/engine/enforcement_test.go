package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func smallLedgers() []string {
	return []string{
		"managedLedgerMaxEntriesPerLedger=5",
		"managedLedgerMinLedgerRolloverTimeMinutes=0",
		"retentionCheckIntervalInSeconds=1",
	}
}

func TestAnInactiveTopicIsDeletedEvenIfNobodyLoadsIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.Topics.Create(named("unloaded"), nil))
		r.produce("unread", "x")
		r.produce("retained", "x")
		setOnTopic(r, "retained", policy.Retention, api.Retention{Minutes: 10, Megabytes: -1})
		r.addSubscription("subscribed", "s")
		r.restart(time.Hour) // Inactivity counts only while a broker runs.
		r.producer("connected")
		r.wait(59 * time.Second)
		r.wantList("before its time", r.topics(), "connected", "retained", "subscribed", "unloaded", "unread")
		r.wait(2 * time.Second)
		r.wantList("after a minute", r.topics(), "connected", "retained", "subscribed")
		r.wait(10 * time.Minute)
		r.wantList("after its retention", r.topics(), "connected", "subscribed")

		r.addSubscription("behind", "s")
		r.produce("behind", "x")
		setOnNamespace(r, policy.InactiveTopics, api.InactiveTopics{Mode: api.WhenCaughtUp, Seconds: 1, Delete: true})
		r.wait(2 * time.Minute)
		r.wantList("in the other mode", r.topics(), "behind", "connected")
	}, "brokerDeleteInactiveTopicsEnabled=true")
}

func TestRetentionTrimsWholeLedgersButNeverABacklog(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.produce("t", repeat("x", 12)...)
		r.wait(2 * time.Second)
		equal(r, "with a backlog", r.stored("t"), 12)
		setOnNamespace(r, policy.Retention, api.Retention{Minutes: 1, Megabytes: -1})
		r.check(r.Skip(named("t"), "s", 7))
		r.wait(50 * time.Second)
		equal(r, "within its time", r.stored("t"), 12)
		r.wait(10 * time.Second)
		equal(r, "after its time", r.stored("t"), 7)

		r.check(r.Catalog.Topics.Create(named("sized"), nil))
		setOnTopic(r, "sized", policy.Retention, api.Retention{Minutes: -1, Megabytes: 1})
		r.produce("sized", repeat(strings.Repeat("x", 300_000), 12)...)
		before := r.fs.Bytes()
		r.wait(3 * time.Second)
		equal(r, "by size", r.stored("sized"), 7)
		if freed := before - r.fs.Bytes(); freed < 5*300_000 {
			r.Fatalf("only %d bytes came back", freed)
		}
	}, smallLedgers()...)
}

func TestTTLExpiresOnATimerAndWhenATopicLoads(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.MessageTTL, 60)
		r.addSubscription("t", "s")
		r.addSubscription("own", "s")
		setOnTopic(r, "own", policy.MessageTTL, 0)
		r.produce("own", "kept")
		r.produce("t", "old")
		r.wait(270 * time.Second)
		r.produce("t", "new")
		r.wait(31 * time.Second)
		r.wantList("after the check", r.subscribe("t", "s", api.Shared).take(), "new")
		r.restart(time.Minute)
		r.wantList("after a load", r.subscribe("t", "s", api.Shared).take())
		r.wantList("with a policy of its own", r.subscribe("own", "s", api.Shared).take(), "kept")
	})
}

func TestAnUnusedSubscriptionExpires(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.SubscriptionExpiry, 7)
		r.addSubscription("t", "idle")
		r.subscribe("t", "connected", api.Shared)
		r.wait(6 * time.Minute)
		r.wantList("before its time", must(r.Subscriptions(named("t"))), "connected", "idle")
		r.wait(5 * time.Minute)
		r.wantList("after its time", must(r.Subscriptions(named("t"))), "connected")
	})
}

func TestBacklogQuotas(t *testing.T) {
	bySize := api.BacklogQuota{Bytes: 5000, Seconds: -1}
	byAge := api.BacklogQuota{Bytes: -1, Seconds: 30}
	for _, c := range []struct {
		kind  api.QuotaType
		quota api.BacklogQuota
		left  int64
	}{
		{api.QuotaBySize, bySize, 4}, // Nine tenths of the limit holds four entries of just over 1000 bytes.
		{api.QuotaByAge, byAge, 0},
		{api.QuotaBySize, api.BacklogQuota{Bytes: 1 << 30, Seconds: 30}, 0},
	} {
		for action, code := range map[api.QuotaAction]pb.ServerError{
			api.HoldProducers: pb.ServerError_ProducerBlockedQuotaExceededError,
			api.FailProducers: pb.ServerError_ProducerBlockedQuotaExceededException,
			api.EvictBacklog:  0,
		} {
			inBubble(t, func(r *rig) {
				c.quota.Action = action
				setOnNamespace(r, policy.BacklogQuotas, api.BacklogQuotas{c.kind: c.quota})
				r.addSubscription("t", "s")
				p := r.producer("t")
				r.produce("t", repeat(strings.Repeat("x", 1000), 10)...)
				r.wait(61 * time.Second)
				if action == api.EvictBacklog {
					equal(r, "backlog", r.backlog("t", "s"), c.left)
					r.wantList("the producer", p.news())
					return
				}
				r.wantList("the producer", p.news(), "disconnected")
				_, err := r.tryProducer("t", topic.ProducerSpec{})
				r.wantRefusal(err, code, "backlog quota exceeded")
				r.check(r.ClearBacklog(named("t"), "s"))
				r.produce("t", "admitted again")
			})
		}
	}
}

func TestThePublishRateSlowsOnlyItsOwnTopic(t *testing.T) {
	for _, rate := range []api.PublishRate{{Messages: 10}, {Bytes: 10_500}} {
		inBubble(t, func(r *rig) {
			p := r.producer("t")
			other := r.producer("other")
			start := time.Now()
			setOnTopic(r, "t", policy.PublishRate, rate)
			for range 50 {
				time.Sleep(p.Throttle())
				must(p.send(new(pb.MessageMetadata), strings.Repeat("x", 1000)))
				equal(r, "the other topic's wait", other.Throttle(), 0)
			}
			if took := time.Since(start); took < 3800*time.Millisecond || took > 4100*time.Millisecond {
				r.Fatalf("50 messages at 10 a second, after a burst of 10, took %s", took)
			}
			setOnTopic(r, "t", policy.PublishRate, api.PublishRate{})
			equal(r, "the wait without a limit", p.Throttle(), 0)
		})
	}
}

func TestDispatchRates(t *testing.T) {
	rate := api.DispatchRate{Messages: 10, PeriodSeconds: 4}
	for _, c := range []struct {
		policy *policy.Policy[api.DispatchRate]
		rate   api.DispatchRate
		// want is for two subscriptions together, at first and in the next period.
		want [2]int
	}{
		{policy.DispatchRate, rate, [2]int{10, 10}},
		{policy.SubscriptionDispatchRate, rate, [2]int{20, 20}},
		{policy.SubscriptionDispatchRate, api.DispatchRate{Bytes: 10_400, PeriodSeconds: 4}, [2]int{20, 20}},
	} {
		inBubble(t, func(r *rig) {
			r.produce("t", repeat(strings.Repeat("x", 1000), 100)...)
			setOnNamespace(r, c.policy, c.rate)
			a := r.subscribe("t", "a", api.Exclusive)
			b := r.subscribe("t", "b", api.Shared)
			equal(r, "at first", len(a.take())+len(b.take()), c.want[0])
			r.wait(4*time.Second - time.Millisecond)
			equal(r, "in the rest of the period", len(a.take())+len(b.take()), 0)
			r.wait(2 * time.Millisecond)
			equal(r, "in the next period", len(a.take())+len(b.take()), c.want[1])
			setOnNamespace(r, c.policy, api.DispatchRate{})
			equal(r, "without a limit", len(a.take())+len(b.take()), 200-c.want[0]-c.want[1])
		})
	}
}

func TestARelativeDispatchRateKeepsUpWithProducers(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(
			r,
			policy.DispatchRate,
			api.DispatchRate{Messages: 1, PeriodSeconds: 1, RelativeToPublishRate: true},
		)
		c := r.subscribe("t", "s", api.Shared)
		r.produce("t", repeat("x", 50)...)
		equal(r, "delivered", len(c.take()), 50)
	})
}

func TestTheSubscribeRateCountsEachConsumerInItsPeriod(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.SubscribeRate, api.SubscribeRate{PerConsumer: 2, PeriodSeconds: 30})
		as := func(name string) error {
			_, err := r.trySubscribe("t", "s", topic.ConsumerSpec{Name: name, Type: api.Shared})
			return err
		}
		r.check(as("a"))
		r.check(as("a"))
		r.wantRefusal(as("a"), pb.ServerError_NotAllowedError, "subscribe rate limit")
		r.check(as("b"))
		r.wait(30 * time.Second)
		r.check(as("a"))
	})
}

func TestPoliciesThatRefuseAClient(t *testing.T) {
	produce := func(name string) func(*rig) error {
		return func(r *rig) error { _, err := r.tryProducer(name, topic.ProducerSpec{}); return err }
	}
	subscribe := func(subscription string, kind api.SubscriptionType) func(*rig) error {
		return func(r *rig) error {
			_, err := r.trySubscribe("t", subscription, topic.ConsumerSpec{Type: kind, Durable: true})
			return err
		}
	}
	send := func(metadata *pb.MessageMetadata) func(*rig) error {
		return func(r *rig) error { _, err := r.producer("t").send(metadata, strings.Repeat("x", 200)); return err }
	}
	newSchema := func(r *rig) error {
		_, err := r.tryProducer("t", topic.ProducerSpec{Schema: &schema.Schema{Type: "INT32"}})
		return err
	}
	for _, c := range []struct {
		set     func(*rig)
		attempt func(*rig) error
		code    pb.ServerError
		text    string
	}{
		{func(r *rig) { setOnTopic(r, "t", policy.MaxProducers, 1) }, produce("t"), pb.ServerError_ProducerBusy, "reached max producers limit"},
		{func(r *rig) { setOnNamespace(r, policy.MaxConsumers, 1) }, subscribe("new", api.Shared), pb.ServerError_ConsumerBusy, "Topic reached max consumers"},
		{func(r *rig) { setOnNamespace(r, policy.MaxConsumersPerSubscription, 1) }, subscribe("s", api.Shared), pb.ServerError_ConsumerBusy, "Subscription reached max"},
		{func(r *rig) { setOnNamespace(r, policy.MaxSubscriptions, 1) }, subscribe("new", api.Shared), pb.ServerError_NotAllowedError, "maximum number of subscriptions"},
		{func(r *rig) { setOnNamespace(r, policy.MaxTopics, 1) }, produce("new"), pb.ServerError_NotAllowedError, "maximum number of topics"},
		{func(r *rig) { setOnTopic(r, "t", policy.MaxMessageSize, 100) }, send(new(pb.MessageMetadata)), pb.ServerError_NotAllowedError, "maximum message size"},
		{func(r *rig) { setOnNamespace(r, policy.AutoTopicCreation, api.AutoTopicCreation{}) }, produce("new"), pb.ServerError_TopicNotFound, "Topic not found"},
		{
			func(r *rig) { setOnNamespace(r, policy.AutoSubscriptionCreation, api.AutoSubscriptionCreation{}) },
			subscribe("new", api.Shared), pb.ServerError_SubscriptionNotFound, "Subscription does not exist",
		},
		{
			func(r *rig) { setOnNamespace(r, policy.SubscriptionTypes, []api.SubscriptionType{api.Shared}) },
			subscribe("new", api.Failover), pb.ServerError_NotAllowedError, "doesn't support Failover",
		},
		{
			func(r *rig) {
				setOnNamespace(r, policy.DelayedDelivery, api.DelayedDelivery{Active: true, MaxDelayMillis: 1000})
			},
			send(&pb.MessageMetadata{DeliverAtTime: new(int64(1) << 50)}), pb.ServerError_NotAllowedError, "max allowed delivery delay",
		},
		{func(r *rig) { setOnNamespace(r, policy.EncryptionRequired, true) }, produce("t"), pb.ServerError_MetadataError, "Encryption is required"},
		{func(r *rig) { setOnNamespace(r, policy.SchemaValidation, true) }, produce("t"), pb.ServerError_IncompatibleSchema, "without a schema"},
		{func(r *rig) { setOnNamespace(r, policy.SchemaAutoUpdate, false) }, newSchema, pb.ServerError_IncompatibleSchema, "auto updating is disabled"},
		{func(r *rig) { setOnTopic(r, "t", policy.SchemaStrategy, api.Backward) }, newSchema, pb.ServerError_IncompatibleSchema, "exists schema type STRING"},
	} {
		for _, isSet := range []bool{false, true} {
			inBubble(t, func(r *rig) {
				must(r.tryProducer("t", topic.ProducerSpec{Schema: &schema.Schema{Type: schema.String}}))
				r.subscribe("t", "s", api.Shared)
				if !isSet {
					r.check(c.attempt(r))
					return
				}
				c.set(r)
				r.wantRefusal(c.attempt(r), c.code, c.text)
			}, "schemaCompatibilityStrategy=ALWAYS_COMPATIBLE")
		}
	}
}

func TestPoliciesChangeWhatAConnectedConsumerIsSent(t *testing.T) {
	for _, limit := range []*policy.Policy[int32]{policy.MaxUnackedPerConsumer, policy.MaxUnackedPerSubscription} {
		inBubble(t, func(r *rig) {
			c := r.subscribe("t", "s", api.Shared)
			setOnNamespace(r, limit, 2)
			r.produce("t", "a", "b", "c")
			r.wantList("at the limit", c.take(), "a", "b")
			setOnTopic(r, "t", limit, 0)
			r.wantList("without one", c.take(), "c")

			must(
				r.producer("t").
					send(&pb.MessageMetadata{DeliverAtTime: new(time.Now().Add(time.Hour).UnixMilli())}, "delayed"),
			)
			r.wantList("held", c.take())
			setOnNamespace(r, policy.DelayedDelivery, api.DelayedDelivery{})
			r.wantList("with delays turned off", c.take(), "delayed")
		})
	}
}

func TestTheCompactionThresholdStartsACompaction(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.CompactionThreshold, 1)
		r.produce("t", append(repeat("a=old", 7), "b=kept", "a=new", "c=1", "c=2")...)
		r.wait(61 * time.Second) // Retention has run 60 times by then, and must have waited.
		r.wantList(
			"the view",
			must(r.trySubscribe("t", "view", topic.ConsumerSpec{ReadCompacted: true})).take(),
			"kept",
			"new",
			"2",
		)
	}, smallLedgers()...)
}

func TestRatesAreMeasuredOverTheLastWindow(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.subscribe("t", "s", api.Shared)
		r.produce("t", repeat("x", 30)...)
		for _, want := range []api.Double{0, 0.5, 0} {
			stats := must(r.Stats(named("t"), topic.StatsOptions{}))
			equal(r, "in", stats.MsgRateIn, want)
			equal(r, "out", stats.Subscriptions["s"].MsgRateOut, want)
			r.wait(time.Minute)
		}
	})
}

func TestATopicThatMaintenanceHasLeftAloneIsLookedAtAgainWhenItsPoliciesChange(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.produce("t", "a", "b", "c")
		r.restart(0)
		r.wait(time.Hour)
		r.check(r.Catalog.Policies.ChangeNamespace(named("t").Namespace, func(l policy.Layers) (policy.Set, error) {
			return policy.InactiveTopics.Put(policy.MessageTTL.Put(l.Namespace, 7200),
				api.InactiveTopics{Mode: api.WhenCaughtUp, Seconds: 60, Delete: true}), nil
		}))
		r.wait(time.Hour - time.Second)
		r.wantList("before its messages expire", r.topics(), "t")
		r.wait(10 * time.Minute)
		r.wantList("after that", r.topics())
	})
}
