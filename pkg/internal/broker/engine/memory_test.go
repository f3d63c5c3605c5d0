package engine_test

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func (r *rig) statsJSON(name string) string {
	stats := must(r.Stats(named(name), topic.StatsOptions{})).TopicStats
	return string(must(json.Marshal(stats)))
}

func TestAnIdleTopicLeavesMemoryWithItsStatisticsUnchanged(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("t", "s", api.Shared)
		r.produce("t", "a", "b", "c")
		c.take()
		r.check(c.ack(1))
		c.Close()
		for range 5 { // The rates fall to 0 meanwhile.
			r.wait(30 * time.Second)
			r.statsJSON("t")
		}
		before := r.statsJSON("t")
		equal(r, "loaded while it is asked for", r.Loaded(), 1)
		r.wait(70 * time.Second)
		equal(r, "loaded after a minute", r.Loaded(), 0)
		equal(r, "its statistics", r.statsJSON("t"), before)
		equal(r, "messages in", must(r.Stats(named("t"), topic.StatsOptions{})).MsgInCounter, 3)
		r.wantList("its backlog", r.subscribe("t", "s", api.Shared).take(), "a", "c")
	}, "backlogQuotaCheckEnabled=false")
}

func TestUnloadingResetsTheCountersOfATopicThatHasLeftMemory(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("t", "a")
		r.wait(70 * time.Second)
		r.check(r.Unload(named("t")))
		equal(r, "messages in", must(r.Stats(named("t"), topic.StatsOptions{})).MsgInCounter, 0)
	})
}

func TestATopicWithClientsOrWithoutStorageStaysInMemory(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.subscribe("read", "s", api.Exclusive)
		r.producer("written")
		r.produce("non-persistent://public/default/n", "a")
		r.wait(10 * time.Minute)
		equal(r, "loaded", r.Loaded(), 3)
		r.produce("read", "a")
		r.wantList("the messages", c.take(), "a")
	})
}

func TestAnOperationOnManyPartitionsKeepsFewInMemory(t *testing.T) {
	inBubble(t, func(r *rig) {
		const partitions = 3000
		r.check(r.Catalog.Topics.CreatePartitioned(named("wide"), partitions, nil))
		r.addSubscription("wide", "s")
		most := 0
		seen := 0
		must(r.OnEachPartition(named("wide"), func(t *topic.Topic) error {
			most = max(most, r.Loaded())
			seen += len(t.SubscriptionNames())
			return nil
		}))
		equal(r, "subscriptions", seen, partitions)
		equal(r, "at most half are loaded at a time", most <= partitions/2, true)
	})
}

func TestMaintenanceReadsASleepingTopicOnlyWhenItIsDue(t *testing.T) {
	inBubble(t, func(r *rig) {
		setOnNamespace(r, policy.MessageTTL, 3600)
		r.addSubscription("t", "s")
		r.produce("t", "a")
		r.wait(2 * time.Minute)
		read := r.fs.BytesRead()
		setOnNamespace(r, policy.MaxProducers, 5)
		r.wait(50 * time.Minute)
		equal(r, "bytes read before the TTL", r.fs.BytesRead()-read, 0)
		r.wait(15 * time.Minute)
		equal(r, "loaded afterwards", r.Loaded(), 0)
		stats := must(r.Stats(named("t"), topic.StatsOptions{})).Subscriptions["s"]
		equal(r, "expired", stats.TotalMsgExpired, 1)
		equal(r, "minutes since it expired", time.Since(time.UnixMilli(stats.LastExpireTimestamp)) > time.Minute, true)
	})
}

func TestANewPolicyReachesASleepingTopic(t *testing.T) {
	for level, set := range map[string]func(*rig){
		"namespace": func(r *rig) { setOnNamespace(r, policy.SubscriptionExpiry, 1) },
		"topic": func(r *rig) {
			setOnTopic(r, "t", policy.InactiveTopics, api.InactiveTopics{Delete: true, Mode: api.WhenCaughtUp, Seconds: 1})
		},
	} {
		inBubble(t, func(r *rig) {
			r.addSubscription("t", "s")
			r.wait(10 * time.Minute)
			set(r)
			equal(r, level+": loaded by the change", r.Loaded(), 0)
			r.wait(10 * time.Minute)
			subscriptions, _ := r.Subscriptions(named("t")) // The topic may have gone with it.
			equal(r, level+": subscriptions", len(subscriptions), 0)
		})
	}
}

func TestWorkOnOneTopicHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.produce("busy", "a")
		r.check(r.OnPersistent(named("busy"), "Waiting", func(*topic.Topic) error {
			c := r.subscribe("other", "s", api.Shared)
			r.produce("other", "b")
			r.wantList("the other topic's messages", c.take(), "b")
			r.check(r.Unload(named("other")))
			return r.DeleteTopic(named("other"), true)
		}))
	})
}

func TestASlowCommitHoldsUpNoClientOfAnotherTopic(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.addSubscription("t", "s")
		r.restart(0)
		release := make(chan struct{})
		r.fs.Intercept(func(operation string) error {
			if operation == "commit" {
				<-release
			}
			return nil
		})
		created := make(chan error)
		go func() { created <- r.Catalog.Topics.CreatePartitioned(named("wide"), 10, nil) }()
		synctest.Wait()
		must(r.Catalog.Topics.Metadata(named("t"), true))
		c := r.subscribe("t", "s", api.Shared)
		r.produce("t", "a")
		r.wantList("the messages", c.take(), "a")
		close(release)
		r.check(<-created)
	})
}

func TestASubscriptionReachesThePartitionsThatAreAddedMeanwhile(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.check(r.Catalog.Topics.CreatePartitioned(named("wide"), 1, nil))
		var seen []string
		r.check(r.OnPersistent(named("wide"), "Listing", func(t *topic.Topic) error {
			seen = append(seen, t.Name().Local)
			return r.Catalog.Topics.Grow(named("wide"), 2)
		}))
		r.wantList("the partitions", seen, "wide-partition-0", "wide-partition-1")
	})
}
