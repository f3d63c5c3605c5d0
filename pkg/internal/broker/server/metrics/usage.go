package metrics

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Usage is the sum of several topics.
type Usage struct {
	Topics, Producers, Subscriptions, Consumers  int64
	RateIn, RateOut, ThroughputIn, ThroughputOut api.Double
	MessagesIn, BytesIn, MessagesOut, BytesOut   int64
	StorageBytes, BacklogBytes, Backlog, Delayed int64
	topic.StorageActivity
}

// Add counts one more topic.
func (u *Usage) Add(t topic.Stats) {
	u.Topics++
	u.Producers += int64(len(t.Publishers))
	u.RateIn += t.MsgRateIn
	u.RateOut += t.MsgRateOut
	u.ThroughputIn += t.MsgThroughputIn
	u.ThroughputOut += t.MsgThroughputOut
	u.MessagesIn += t.MsgInCounter
	u.BytesIn += t.BytesInCounter
	u.MessagesOut += t.MsgOutCounter
	u.BytesOut += t.BytesOutCounter
	u.StorageBytes += t.StorageSize
	u.BacklogBytes += t.BacklogSize
	u.WriteRate += t.Storage.WriteRate
	u.ReadRate += t.Storage.ReadRate
	u.WriteMicros.Add(t.Storage.WriteMicros)
	u.EntrySizes.Add(t.Storage.EntrySizes)
	for _, s := range t.Subscriptions {
		u.Subscriptions++
		u.Consumers += int64(len(s.Consumers))
		u.Backlog += s.MsgBacklog
		u.Delayed += s.MsgDelayed
	}
}

// NamespaceUsage is that of one namespace.
type NamespaceUsage struct {
	Name names.Namespace
	Usage
}

// ByNamespace has a sum for each namespace.
type ByNamespace []NamespaceUsage

// Add relies on the samples' order.
func (sums *ByNamespace) Add(t engine.Sample) {
	if len(*sums) == 0 || (*sums)[len(*sums)-1].Name != t.Name.Namespace {
		*sums = append(*sums, NamespaceUsage{Name: t.Name.Namespace})
	}
	(*sums)[len(*sums)-1].Add(t.Stats)
}
