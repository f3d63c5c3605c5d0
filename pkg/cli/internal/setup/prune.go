package setup

import (
	"context"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// prune removes the topics of the Setup's namespaces, and the namespaces of its tenants, that it does not mention.
func (p *planner) prune(ctx context.Context, s *Setup) error {
	// final also has the namespaces that the Setup mentions only in the names of topics.
	isKept := func(i id) bool { return p.final[i] != nil }
	for _, namespace := range s.ofKind(Namespace) {
		if err := p.pruneContent(ctx, s, namespace.namespace, isKept); err != nil {
			return err
		}
	}
	for _, tenant := range s.ofKind(Tenant) {
		if p.documents[tenant.id].Kind == output.Null {
			continue
		}
		namespaces, err := p.namespacesOf(ctx, tenant.name)
		if err != nil {
			return err
		}
		for _, ns := range namespaces {
			if isKept(namespaceID(ns)) || ns.String() == "public/default" {
				continue
			}
			if err := p.pruneContent(ctx, s, ns, isKept); err != nil {
				return err
			}
			if len(p.documents[namespaceID(ns)].Field(policy.ReplicationClusters.Field).Items) > 1 {
				p.add(tenant.line(""), "the %s is on several clusters, so it cannot be pruned", namespaceID(ns))
			}
			p.remove(namespaceID(ns), "")
		}
	}
	return nil
}

func (p *planner) pruneContent(ctx context.Context, s *Setup, ns names.Namespace, isKept func(id) bool) error {
	if err := p.pruneFunctions(ctx, s, ns); err != nil {
		return err
	}
	topics, err := p.topicsIn(ctx, ns)
	for _, topic := range topics {
		switch i := topicID(topic.Topic); {
		case isKept(i):
		case topic.IsPartitioned:
			p.remove(i, "/partitions?deleteSchema=true")
		default:
			p.remove(i, "?deleteSchema=true")
		}
	}
	return err
}

// remove never forces, so the broker refuses while a client is connected.
func (p *planner) remove(i id, suffix string) {
	p.removals = append(
		p.removals,
		Change{Action: Remove, id: i, requests: one(http.MethodDelete, i.path()+suffix, nil)},
	)
}
