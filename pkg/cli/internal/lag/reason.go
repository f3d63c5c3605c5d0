package lag

import (
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// Reason says why a subscription is where it is.
type Reason string

// The reasons.
const (
	CaughtUp        Reason = "caught-up"
	Flowing         Reason = "flowing"
	NoConsumer      Reason = "no-consumer"
	NoPermits       Reason = "no-permits"
	UnackedLimit    Reason = "unacked-limit"
	RateLimit       Reason = "rate-limit"
	Redelivering    Reason = "redelivering"
	KeyBlocked      Reason = "key-blocked"
	OpenTransaction Reason = "open-transaction"
	Delayed         Reason = "delayed"
)

// severity lets the partition that is stuck speak for a subscription whose other partitions are well.
func (r Reason) severity() int {
	harmless := slices.Index([]Reason{CaughtUp, Delayed, Flowing}, r)
	if harmless >= 0 {
		return harmless
	}
	return 3
}

const (
	// recently is how long ago a subscription may last have moved and still count as moving.
	recently = 2 * time.Second
	// manyDeliveries is the first count that a consumer's restart does not explain.
	manyDeliveries = 3
)

// signs are the facts that Pulsar's statistics do not state.
type signs struct {
	// isAcking is about any message, and isAdvancing about the oldest.
	isAcking, isAdvancing bool
	isRedelivering        bool
	waitsForTransaction   bool
	// rate is the dispatch rate that holds delivery back, if any does.
	rate *limit
}

// statedSigns reads what the bundled broker adds to its statistics.
func statedSigns(stats api.SubscriptionStats, now time.Time) signs {
	isRecent := func(millis int64) bool { return now.Sub(time.UnixMilli(millis)) < recently }
	s := signs{
		isAcking:            isRecent(stats.LastAckedTimestamp),
		isAdvancing:         isRecent(stats.LastMarkDeleteAdvancedTimestamp),
		isRedelivering:      stats.Lag.OldestDeliveries >= manyDeliveries,
		waitsForTransaction: stats.Lag.WaitsForTxn,
	}
	switch {
	case stats.Lag.SubscriptionRateHolds:
		s.rate = subscriptionRate()
	case stats.Lag.TopicRateHolds:
		s.rate = topicRate()
	}
	return s
}

// inferredSigns compares two samples.
func inferredSigns(before, stats api.SubscriptionStats, openTransactions int64) signs {
	s := signs{
		isAcking:    stats.LastAckedTimestamp > before.LastAckedTimestamp,
		isAdvancing: stats.LastMarkDeleteAdvancedTimestamp > before.LastMarkDeleteAdvancedTimestamp,
	}
	sent := stats.MsgOutCounter - before.MsgOutCounter
	s.waitsForTransaction = openTransactions > 0 && sent == 0
	// The rate of redeliveries is renewed only once a minute, so the counters are asked too.
	sentAgain := !s.isAcking && sent > 0 && resends(before, stats)
	s.isRedelivering = !s.isAdvancing && (sentAgain || sent > 0 && stats.MsgRateRedeliver > 0)
	switch {
	case stats.ThrottledSubscriptionMsg > before.ThrottledSubscriptionMsg,
		stats.ThrottledSubscriptionB > before.ThrottledSubscriptionB:
		s.rate = subscriptionRate()
	case stats.ThrottledTopicMsg > before.ThrottledTopicMsg, stats.ThrottledTopicB > before.ThrottledTopicB:
		s.rate = topicRate()
	case stats.ThrottledBrokerMsg > before.ThrottledBrokerMsg, stats.ThrottledBrokerB > before.ThrottledBrokerB:
		s.rate = brokerRate()
	}
	return s
}

// resends tells, of a subscription that has been sent messages and has acknowledged none, whether they were old ones.
func resends(before, stats api.SubscriptionStats) bool {
	sent := stats.MsgOutCounter - before.MsgOutCounter
	kind := api.SubscriptionType(stats.Type)
	if kind == api.Shared || kind == api.KeyShared {
		return stats.UnackedMessages-before.UnackedMessages < sent
	}
	// The other types do not count what is unacknowledged, but a consumer that has never acknowledged shows it.
	return slices.ContainsFunc(stats.Consumers, func(c api.ConsumerStats) bool {
		whole := stats.MsgBacklog * max(c.AvgMessagesPerEntry, 1)
		return c.LastAckedTimestamp == 0 && c.MsgOutCounter > 2*whole
	})
}

// reasonFor goes from the causes that stop all delivery to those that stop a part of it.
func reasonFor(stats api.SubscriptionStats, messages int64, s signs) Reason {
	active := activeConsumers(stats)
	takesMore := slices.ContainsFunc(active, hasRoom)
	switch {
	case messages == 0:
		return CaughtUp
	case len(stats.Consumers) == 0:
		return NoConsumer
	case stats.BlockedOnUnackedMsgs, slices.ContainsFunc(active, isBlocked) && (!takesMore || !s.isAcking):
		return UnackedLimit
	case s.isRedelivering:
		return Redelivering
	case !takesMore && !s.isAcking:
		return NoPermits
	case takesMore && s.rate != nil:
		return RateLimit
	case takesMore && s.waitsForTransaction:
		return OpenTransaction
	case takesMore && !s.isAdvancing && keyWaits(stats):
		return KeyBlocked
	case stats.MsgDelayed >= stats.MsgBacklog:
		return Delayed
	}
	return Flowing
}

func hasRoom(c api.ConsumerStats) bool   { return c.AvailablePermits > 0 && !isBlocked(c) }
func isBlocked(c api.ConsumerStats) bool { return c.BlockedOnUnackedMsgs }

// activeConsumers leaves out those that stand by in a Failover subscription.
func activeConsumers(stats api.SubscriptionStats) []api.ConsumerStats {
	if stats.ActiveConsumerName == "" {
		return stats.Consumers
	}
	return slices.DeleteFunc(slices.Clone(stats.Consumers), func(c api.ConsumerStats) bool {
		return c.ConsumerName != stats.ActiveConsumerName
	})
}

// keyWaits reports whether messages are set aside because of the consumer that has their key.
func keyWaits(stats api.SubscriptionStats) bool {
	isKeyShared := api.SubscriptionType(stats.Type) == api.KeyShared
	return isKeyShared && stats.MsgInReplay > 0 && slices.ContainsFunc(stats.Consumers, holdsKeys)
}

// holdsKeys is true of a consumer that takes no more, or that has yet to acknowledge the keys which it is to give up.
func holdsKeys(c api.ConsumerStats) bool { return c.Hashes > 0 || !hasRoom(c) }
