package setup

import (
	"context"
	"maps"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// This file makes one broker's set-up fit another that is to get its messages too.

// ReadToMove is Read for a target. It adds the parents that the target lacks, and leaves those that it has as they are.
// Subscriptions start at the earliest message.
// The lists of clusters stay behind, and notes says where that ends a replication.
func ReadToMove(
	ctx context.Context, source, target *rest.Client, selected []string,
) (s *Setup, notes []string, err error) {
	e, err := gather(ctx, source, selected)
	if err != nil {
		return nil, nil, &Error{"on the source", err}
	}
	there, err := newReader(ctx, target)
	if err != nil {
		return nil, nil, &Error{"on the target", err}
	}
	err = e.addParents(ctx, func(ctx context.Context, parent id) error {
		if document, err := there.document(ctx, parent); document.Kind != output.Null || isDenied(err) {
			return nil
		} else if err != nil {
			return &Error{"on the target", err}
		}
		err := e.add(ctx, parent)
		if isDenied(err) {
			e.found[parent], notes = newResource(
				parent,
			), append(notes, "the source does not show its "+parent.String()+" to this role, so it gets no settings")
			return nil
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	s = e.setup()
	for _, r := range s.resources {
		for _, a := range e.attributes[r.kind] {
			if a.key == policy.ReplicationClusters.Name && len(r.values[a.label()].Items) > 1 {
				notes = append(notes, "the "+r.String()+" is replicated at the source, and its clusters are not copied")
			}
			if namesClusters(a) || a.policy == policy.Migrated {
				delete(r.values, a.label())
			}
		}
		if r.kind == Topic { // Without a value, it would suit a topic with any number.
			r.values[partitions] = output.Number(r.values[partitions].Int())
		}
		for _, listed := range e.topics[r.namespace] {
			if r.kind == Namespace && !r.isParent && listed.Topic != listed.Base() {
				notes = append(
					notes,
					"the "+topicID(listed.Topic).String()+
						" is a partition that has outlived its topic, and is not copied",
				)
			}
		}
		for _, subscription := range r.subscriptions {
			subscription.values[start] = output.Text("earliest")
		}
	}
	return s, notes, nil
}

// hindersCopying marks the policies that would slow a copy, refuse it,
// or drop what it has brought before the cursors are in place.
func hindersCopying(a *attribute, r *resource) bool {
	if a.policy == policy.BacklogQuotas {
		// Apache's broker checks a topic's retention against the quota that applies, which may be a large default.
		_, hasRetention := r.values[policyLabel(policy.Retention)]
		return r.kind != Topic || !hasRetention
	}
	return a.policy != nil && a.policy.Describe().HindersCopying
}

// Opening is the part of a Setup from ReadToMove that comes before the messages. A parent has all its settings in it,
// because a second run, after an interruption, would find that parent there and leave it alone.
func (s *Setup) Opening() *Setup {
	opening := new(Setup)
	all := allAttributes()
	for _, r := range s.resources {
		part := *r
		part.values = maps.Clone(r.values)
		for _, a := range all[r.kind] {
			if !r.isParent && hindersCopying(a, r) {
				delete(part.values, a.label())
			}
		}
		opening.resources = append(opening.resources, &part)
	}
	return opening
}

// Logs returns the persistent topics, with each partitioned one as its partitions.
func (s *Setup) Logs() (all []names.Topic) {
	for _, r := range s.ofKind(Topic) {
		count := int(r.values[partitions].Int())
		for i := range max(count, 1) {
			if r.topic.IsPersistent() && count == 0 {
				all = append(all, r.topic)
			} else if r.topic.IsPersistent() {
				all = append(all, r.topic.Partition(i))
			}
		}
	}
	return all
}
