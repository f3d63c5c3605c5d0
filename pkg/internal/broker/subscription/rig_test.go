package subscription_test

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// rig is a subscription on a log in memory, with a clock that the test moves.
type rig struct {
	sub     *subscription.Subscription
	log     []subscription.Entry
	clients []*client
	now     int64
}

type client struct {
	subscription.Consumer
	got       []subscription.Delivery
	activity  []bool
	isFull    bool
	onDeliver func(*client, subscription.Delivery)
}

func (c *client) Writable() bool          { return !c.isFull }
func (c *client) SetActive(isActive bool) { c.activity = append(c.activity, isActive) }

func (c *client) Deliver(d subscription.Delivery) {
	c.got = append(c.got, d)
	if c.onDeliver != nil {
		c.onDeliver(c, d)
	}
}

// take returns the numbers of the entries that have come since the last call.
func (c *client) take() []int64 {
	seqs := []int64{}
	for _, d := range c.got {
		seqs = append(seqs, d.Seq)
	}
	c.got = nil
	return seqs
}

func defaultConfig() subscription.Config {
	return subscription.Config{
		Topic: "persistent://public/default/t", Partition: -1, BatchIndexAcks: true, FailoverDelayMillis: 1000,
		KeySharedRing: true, RingPoints: 100, RoundRobinEntries: 20,
	}
}

func newRig(config subscription.Config) *rig {
	return &rig{sub: subscription.New(config, subscription.NewCursor(0)), now: 1}
}

func (r *rig) publish(metadata *pb.MessageMetadata) {
	r.log = append(r.log, subscription.Entry{Seq: int64(len(r.log)), Entry: wire.Entry{Metadata: metadata}})
}

func (r *rig) publishKeys(keys ...string) {
	for _, key := range keys {
		r.publish(&pb.MessageMetadata{PartitionKey: &key})
	}
}

func (r *rig) tryJoin(consumer subscription.Consumer) (*client, error) {
	c := &client{Consumer: consumer}
	c.Sink = c
	c.Epoch = subscription.NoEpoch
	if err := r.sub.Add(&c.Consumer, r.now); err != nil {
		return nil, err
	}
	r.clients = append(r.clients, c)
	return c, nil
}

func (r *rig) join(name string, kind api.SubscriptionType) *client {
	c, err := r.tryJoin(subscription.Consumer{Name: name, Type: kind})
	if err != nil {
		panic(err)
	}
	return c
}

func (r *rig) leave(c *client) {
	r.sub.Remove(&c.Consumer, r.now)
	r.clients = slices.DeleteFunc(r.clients, func(other *client) bool { return other == c })
}

func (r *rig) read(plan subscription.Plan) (entries []subscription.Entry) {
	if len(plan.Replay) == 0 {
		return r.log[plan.From:min(int(plan.From)+plan.Count, len(r.log))]
	}
	for _, seq := range plan.Replay {
		entries = append(entries, r.log[seq])
	}
	return entries
}

func (r *rig) pump() {
	for range 10_000 {
		plan, ok := r.sub.Plan(int64(len(r.log)), 100, r.now)
		if !ok {
			return
		}
		r.sub.Dispatch(plan, r.read(plan), r.now)
	}
	panic("the subscription plans reads without end")
}

func (r *rig) flow(permits int64, clients ...*client) {
	for _, c := range clients {
		r.sub.Flow(&c.Consumer, permits)
	}
	r.pump()
}
