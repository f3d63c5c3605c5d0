package engine

import (
	"maps"
	"slices"
)

// Permit is asked, with Engine.mu held, whether a client may have a producer or a consumer: before that is opened,
// and after each change that may have taken the right away. A nil one permits.
type Permit func() error

func (p Permit) check() error {
	if p == nil {
		return nil
	}
	return p()
}

// dismissFromTenant sends away those who were let in as admins of a tenant, and no longer are.
func (e *Engine) dismissFromTenant(tenant string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, t := range e.topics {
		if name.Namespace.Tenant == tenant {
			t.dismissUnpermitted()
		}
	}
}

// dismissUnpermitted disconnects the clients that have lost their right. The caller holds Engine.mu, so no other comes meanwhile.
func (t *topic) dismissUnpermitted() {
	t.mu.Lock()
	producers := slices.AppendSeq(slices.Clone(t.waiting), maps.Values(t.producers))
	var consumers []*Consumer
	for _, s := range t.subscriptions {
		consumers = append(consumers, s.consumers...)
	}
	t.mu.Unlock()

	for _, p := range producers {
		if err := p.spec.Permit.check(); err != nil {
			p.dismiss(err)
		}
	}
	t.admitNext()
	for _, c := range consumers {
		if c.spec.Permit.check() != nil && c.IsAttached() {
			c.Close()
			c.spec.Events.Disconnected()
		}
	}
}

func (p *Producer) dismiss(reason error) {
	t := p.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	switch p.state {
	case producerActive:
		p.disconnect()
	case producerWaiting:
		t.waiting, p.state = slices.DeleteFunc(t.waiting, func(other *Producer) bool { return other == p }), producerClosed
		p.spec.Events.Refused(reason)
	}
}
