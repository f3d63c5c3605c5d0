package topic

import (
	"cmp"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// producerSet is a topic's producers. It decides when one may publish: by the policies, its access mode and its name.
type producerSet struct {
	t      *Topic
	byName map[string]*Producer
	// waiting has those that wait to be the only one, first come first.
	waiting []*Producer
}

// check has the refusals that do not depend on other producers.
func (ps *producerSet) check(spec ProducerSpec) error {
	t := ps.t
	t.mu.Lock()
	err := ps.checkSpecLocked(spec)
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if t.env.Faults != nil {
		if err := t.env.Faults.RefusesProducer(t.name, spec.Name); err != nil {
			return err
		}
	}
	if !t.IsPersistent() {
		return nil
	}
	if err := t.Upkeep().checkQuotas(t.env.Now()); err != nil {
		return err
	}
	return t.env.Store.FindRoom()
}

func (ps *producerSet) checkSpecLocked(spec ProducerSpec) error {
	t := ps.t
	switch {
	case len(spec.Name) > names.MaxLength:
		return refusal.NotAllowed("The producer's name is longer than %d bytes", names.MaxLength)
	case t.record.Terminated:
		return terminated()
	case !spec.Encrypted && t.rules.Load().mustEncrypt:
		return refusal.New(pb.ServerError_MetadataError, "Encryption is required in %s", t.name)
	}
	return nil
}

func (ps *producerSet) createInitialSubscription(spec ProducerSpec) error {
	t := ps.t
	if spec.InitialSubscription == "" || !t.IsPersistent() || t.Subscription(spec.InitialSubscription) != nil {
		return nil
	}
	if !policy.AutoSubscriptionCreation.Effective(t.layers()).Allowed {
		return refusal.NotAllowed(
			"Could not create the initial subscription due to the auto subscription creation is not allowed.",
		)
	}
	_, err := t.subs.ensureAtEarliest(spec.InitialSubscription, spec.Who())
	return err
}

// add admits a producer, or queues one that must wait.
func (ps *producerSet) add(p *Producer) error {
	t := ps.t
	t.adminMu.Lock()
	defer t.adminMu.Unlock()
	if err := p.spec.Permit.Check(); err != nil {
		return err
	}
	if err := t.syncDedupAdminLocked(true); err != nil {
		return err
	}
	mustWait, err := ps.reserve(p)
	if err != nil || mustWait {
		return err
	}
	return ps.admitAdminLocked(p)
}

// reserve applies the access mode. It queues a producer that must wait.
func (ps *producerSet) reserve(p *Producer) (mustWait bool, err error) {
	t := ps.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := cmp.Or(ps.checkSpecLocked(p.spec), checkEpoch(p.spec, t.record.Epoch)); err != nil {
		return false, err
	}
	const hasHolder = "Topic has an existing exclusive producer: %s"
	switch mode, holder := p.spec.Mode, ps.exclusiveHolderLocked(); {
	case mode == pb.ProducerAccessMode_ExclusiveWithFencing:
		ps.fenceAllLocked()
	case mode == pb.ProducerAccessMode_WaitForExclusive && len(ps.byName)+len(ps.waiting) > 0:
		ps.waiting = append(ps.waiting, p)
		p.spec.Events.Admitted(p.grant, false)
		return true, nil
	case holder != nil && mode == pb.ProducerAccessMode_Shared:
		return false, holder.inTheWay(pb.ServerError_ProducerBusy, hasHolder, holder.spec.Name)
	case holder != nil:
		return false, holder.inTheWay(pb.ServerError_ProducerFenced, hasHolder, holder.spec.Name)
	case mode == pb.ProducerAccessMode_Exclusive && len(ps.byName) > 0:
		return false, refusal.New(pb.ServerError_ProducerFenced, "Topic has existing shared producers")
	}
	if namesake := ps.byName[p.spec.Name]; namesake != nil {
		return false, namesake.inTheWay(pb.ServerError_ProducerBusy,
			"Producer with name '%s' is already connected to topic '%s'", p.spec.Name, t.name)
	}
	if limit := policy.MaxProducers.Effective(t.layers()); limit > 0 && len(ps.byName) >= int(limit) {
		return false, refusal.New(pb.ServerError_ProducerBusy, "Topic '%s' reached max producers limit", t.name)
	}
	return false, nil
}

func checkEpoch(spec ProducerSpec, current *int64) error {
	given := spec.TopicEpoch
	if spec.Mode == pb.ProducerAccessMode_Shared || given == nil || current == nil || *given >= *current {
		return nil
	}
	return refusal.New(pb.ServerError_ProducerFenced,
		"Topic epoch has already moved. Current epoch: %d, Producer epoch: %d", *current, *given)
}

func (p *Producer) inTheWay(code pb.ServerError, format string, args ...any) error {
	refused := refusal.New(code, format, args...)
	refused.Holders = []refusal.Holder{p.spec.Client}
	return refused
}

// exclusiveHolderLocked is the producer that has the topic to itself, or the first that waits for that.
func (ps *producerSet) exclusiveHolderLocked() *Producer {
	for _, p := range ps.byName {
		if p.spec.Mode != pb.ProducerAccessMode_Shared {
			return p
		}
		break // An exclusive producer is the only one.
	}
	if len(ps.waiting) > 0 {
		return ps.waiting[0]
	}
	return nil
}

func (ps *producerSet) fenceAllLocked() {
	ps.refuseWaitingLocked(refusal.New(pb.ServerError_ProducerFenced, "Fenced out"))
	for _, p := range ps.byName {
		p.state = producerFenced
		p.logEvent("a producer has left", "cause", "another has fenced it out")
	}
	clear(ps.byName)
}

func (ps *producerSet) refuseWaitingLocked(reason error) {
	for _, p := range ps.waiting {
		p.state = producerClosed
		p.spec.Events.Refused(reason)
	}
	ps.waiting = nil
}

// disconnectAllLocked gives the reason to those that wait, and the cause to the log.
func (ps *producerSet) disconnectAllLocked(reason error, cause string) {
	ps.refuseWaitingLocked(reason)
	for _, p := range ps.byName {
		p.disconnectLocked(cause)
	}
}

// admitAdminLocked lets a producer publish, unless it has been closed meanwhile.
func (ps *producerSet) admitAdminLocked(p *Producer) error {
	t := ps.t
	epoch := epochFor(p.spec, t.record.Epoch)
	if epoch != nil && (t.record.Epoch == nil || *epoch != *t.record.Epoch) {
		err := t.changeRecordAdminLocked(func(_ *storage.Tx, record *records.Topic) error {
			record.Epoch = epoch
			return nil
		})
		if err != nil {
			return err
		}
	}
	if t.dedup != nil {
		t.awaitAppends() // Those of its last connection must be in its mark.
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.state != producerWaiting {
		return nil
	}
	p.sequences = newSequences(p.spec, t.dedup)
	p.grant.LastSequence = p.sequences.queued.Sequence
	p.grant.Deduplicates = t.dedup != nil
	p.grant.TopicEpoch = epoch
	p.state = producerActive
	if ps.byName == nil {
		ps.byName = map[string]*Producer{}
	}
	ps.byName[p.spec.Name] = p
	t.noteActiveLocked(t.env.Now())
	p.logEvent("a producer has connected")
	p.spec.Events.Admitted(p.grant, true)
	return nil
}

// epochFor is nil for a shared producer. An exclusive one keeps the epoch that it brings,
// unless the topic's is past that.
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

// admitNextAdminLocked gives a topic without producers to the first one that waits.
func (ps *producerSet) admitNextAdminLocked() {
	for p := ps.takeNext(); p != nil; p = ps.takeNext() {
		if err := ps.admitAdminLocked(p); err != nil {
			p.dismiss(err)
		}
	}
}

func (ps *producerSet) takeNext() *Producer {
	ps.t.mu.Lock()
	defer ps.t.mu.Unlock()
	if len(ps.byName) > 0 || len(ps.waiting) == 0 {
		return nil
	}
	next := ps.waiting[0]
	ps.waiting = ps.waiting[1:]
	return next
}
