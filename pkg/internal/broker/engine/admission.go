package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// This file decides when a producer may publish: its access mode, its name, and the epoch of an exclusive one.

// reserve applies the access mode. It queues a producer that must wait.
func (t *topic) reserve(p *Producer) (mustWait bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	mode := p.spec.Mode
	if given := p.spec.TopicEpoch; mode != pb.ProducerAccessMode_Shared && given != nil && t.record.Epoch != nil && *given < *t.record.Epoch {
		return false, refuse(pb.ServerError_ProducerFenced, "Topic epoch has already moved. Current epoch: %d, Producer epoch: %d", *t.record.Epoch, *given)
	}
	holder := t.exclusiveHolder()
	switch {
	case mode == pb.ProducerAccessMode_ExclusiveWithFencing:
		t.fenceProducers()
	case mode == pb.ProducerAccessMode_WaitForExclusive && len(t.producers)+len(t.waiting) > 0:
		t.waiting = append(t.waiting, p)
		p.spec.Events.Admitted(p.grant, false)
		return true, nil
	case holder != nil && mode == pb.ProducerAccessMode_Shared:
		return false, holder.inTheWay(pb.ServerError_ProducerBusy, "Topic has an existing exclusive producer: %s", holder.spec.Name)
	case holder != nil:
		return false, holder.inTheWay(pb.ServerError_ProducerFenced, "Topic has an existing exclusive producer: %s", holder.spec.Name)
	case mode == pb.ProducerAccessMode_Exclusive && len(t.producers) > 0:
		return false, refuse(pb.ServerError_ProducerFenced, "Topic has existing shared producers")
	}
	if namesake := t.producers[p.spec.Name]; namesake != nil {
		return false, namesake.inTheWay(pb.ServerError_ProducerBusy, "Producer with name '%s' is already connected to topic '%s'", p.spec.Name, t.name)
	}
	if limit := policy.MaxProducers.Effective(t.rules.Layers); limit > 0 && len(t.producers) >= int(limit) {
		return false, refuse(pb.ServerError_ProducerBusy, "Topic '%s' reached max producers limit", t.name)
	}
	return false, nil
}

func (p *Producer) inTheWay(code pb.ServerError, format string, args ...any) error {
	refusal := refuse(code, format, args...)
	refusal.Holders = []Client{p.spec.Client}
	return refusal
}

// exclusiveHolder is the producer that has the topic to itself, or the first that waits for that.
func (t *topic) exclusiveHolder() *Producer {
	for _, p := range t.producers {
		if p.spec.Mode != pb.ProducerAccessMode_Shared {
			return p
		}
		break // An exclusive producer is the only one.
	}
	if len(t.waiting) > 0 {
		return t.waiting[0]
	}
	return nil
}

func (t *topic) fenceProducers() {
	t.refuseWaiting(refuse(pb.ServerError_ProducerFenced, "Fenced out"))
	for name, p := range t.producers {
		p.state = producerFenced
		delete(t.producers, name)
	}
}

func (t *topic) refuseWaiting(reason error) {
	for _, p := range t.waiting {
		p.state = producerClosed
		p.spec.Events.Refused(reason)
	}
	t.waiting = nil
}

// admit lets a producer publish. The caller holds Engine.mu, so no other is admitted meanwhile.
func (t *topic) admit(p *Producer) error {
	current := t.record.Epoch
	epoch := epochFor(p.spec, current)
	if epoch != nil && (current == nil || *epoch != *current) {
		if err := t.changeRecord(func(r *topicRecord) { r.Epoch = epoch }); err != nil {
			return err
		}
	}
	if t.dedup != nil {
		t.awaitAppends() // Those of its last connection must be in its mark.
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p.queued = dedupMark{Sequence: noSequence}
	if t.dedup != nil {
		p.queued = t.dedup.mark(p.spec.Name)
		p.grant.LastSequence = p.queued.Sequence
		p.grant.Deduplicates = true
	}
	if !p.spec.Reconnects {
		p.queued.Gaps = nil // Only the client that left them still has those messages.
	}
	p.pipelines = p.spec.Reconnects
	p.state = producerActive
	p.grant.TopicEpoch = epoch
	t.producers[p.spec.Name], t.lastActive = p, t.engine.now()
	p.spec.Events.Admitted(p.grant, true)
	return nil
}

// epochFor is nil for a shared producer. An exclusive one keeps the epoch that it brings, unless the topic's has moved past that.
func epochFor(spec ProducerSpec, current *int64) *int64 {
	switch given := spec.TopicEpoch; {
	case spec.Mode == pb.ProducerAccessMode_Shared:
		return nil
	case given != nil && (current == nil || *given >= *current):
		return given
	case current == nil:
		return new(int64(0))
	default:
		return new(*current + 1)
	}
}

// admitNext gives a topic without producers to the first one that waits. The caller holds Engine.mu.
func (t *topic) admitNext() {
	for {
		t.mu.Lock()
		if len(t.producers) > 0 || len(t.waiting) == 0 {
			t.mu.Unlock()
			return
		}
		p := t.waiting[0]
		t.waiting, p.state = t.waiting[1:], producerClosed
		t.mu.Unlock()
		if err := t.admit(p); err != nil {
			p.spec.Events.Refused(err)
		}
	}
}
