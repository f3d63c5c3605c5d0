package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// usage is the sum of several topics.
type usage struct {
	topics, producers, subscriptions, consumers      int64
	rateIn, rateOut, throughputIn, throughputOut     api.Double
	messagesIn, bytesIn, messagesOut, bytesOut       int64
	storageBytes, backlogBytes, backlog, delayedMsgs int64
}

func (u *usage) add(t engine.Sample) {
	u.topics++
	u.producers += int64(len(t.Publishers))
	u.rateIn, u.throughputIn = u.rateIn+t.MsgRateIn, u.throughputIn+t.MsgThroughputIn
	u.rateOut, u.throughputOut = u.rateOut+t.MsgRateOut, u.throughputOut+t.MsgThroughputOut
	u.messagesIn, u.bytesIn = u.messagesIn+t.MsgInCounter, u.bytesIn+t.BytesInCounter
	u.messagesOut, u.bytesOut = u.messagesOut+t.MsgOutCounter, u.bytesOut+t.BytesOutCounter
	u.storageBytes, u.backlogBytes = u.storageBytes+t.StorageSize, u.backlogBytes+t.BacklogSize
	for _, s := range t.Subscriptions {
		u.subscriptions++
		u.consumers += int64(len(s.Consumers))
		u.backlog, u.delayedMsgs = u.backlog+s.MsgBacklog, u.delayedMsgs+s.MsgDelayed
	}
}

type namespaceUsage struct {
	name names.Namespace
	usage
}

// byNamespace relies on the samples' order.
func byNamespace(samples []engine.Sample) (sums []namespaceUsage) {
	for _, t := range samples {
		if len(sums) == 0 || sums[len(sums)-1].name != t.Name.Namespace {
			sums = append(sums, namespaceUsage{name: t.Name.Namespace})
		}
		sums[len(sums)-1].add(t)
	}
	return sums
}
