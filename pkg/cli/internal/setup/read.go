package setup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Selection says what Read reads.
type Selection struct {
	// Names are tenants, tenant/namespace pairs and topics, each with all that it holds. None is the whole broker.
	Names []string
	// WithParents adds what they cannot exist without: their namespaces, tenants and resource groups,
	// but nothing else in those.
	WithParents bool
}

// exporter gathers a Setup from a broker.
type exporter struct {
	*reader
	found map[id]*resource
}

// Read returns what a broker has, without what it keeps for itself and without what is at its default.
func Read(ctx context.Context, client *rest.Client, selection Selection) (*Setup, error) {
	e, err := gather(ctx, client, selection.Names)
	if err == nil && selection.WithParents {
		err = e.addParents(ctx, e.add)
	}
	if err != nil {
		return nil, err
	}
	s := e.setup()
	s.deployables, err = e.readFunctions(ctx)
	return s, err
}

func gather(ctx context.Context, client *rest.Client, selected []string) (*exporter, error) {
	var roots []id
	for _, name := range selected {
		root, err := parseID([]Kind{Tenant, Namespace, Topic}[min(strings.Count(name, "/"), 2)], names.Unquote(name))
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	r, err := newReader(ctx, client)
	if err != nil {
		return nil, err
	}
	e := &exporter{r, map[id]*resource{}}
	if len(roots) == 0 {
		roots, err = e.everything(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, root := range roots {
		if err := e.descend(ctx, root); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *exporter) everything(ctx context.Context) (roots []id, err error) {
	tenants, err := rest.Get[[]string](ctx, e.client, "/admin/v2/tenants")
	if err != nil {
		return nil, err
	}
	for _, tenant := range tenants {
		if tenant == systemTenant {
			if own, err := e.namespacesOf(ctx, tenant); err != nil {
				return nil, err
			} else if len(own) == 0 {
				continue
			}
		}
		roots = append(roots, tenantID(tenant))
	}
	groups, err := rest.Get[[]string](ctx, e.client, "/admin/v2/resourcegroups")
	for _, group := range groups {
		roots = append(roots, id{kind: ResourceGroup, name: group})
	}
	return roots, err
}

// NoTenantError is the name of a tenant that the broker does not have.
type NoTenantError string

func (e NoTenantError) Error() string {
	return fmt.Sprintf("the %s does not exist", tenantID(string(e)))
}

func (e *exporter) add(ctx context.Context, i id) (err error) {
	if e.found[i] != nil {
		return nil
	}
	e.found[i], err = e.resource(ctx, i, nil)
	switch {
	case err != nil || e.found[i] != nil:
		return err
	case i.kind == Tenant:
		return NoTenantError(i.name)
	}
	return fmt.Errorf("the %s does not exist", i)
}

func (e *exporter) descend(ctx context.Context, i id) error {
	if i.kind == Topic {
		return e.addTopics(ctx, i.namespace, &i.topic)
	}
	if err := e.add(ctx, i); err != nil || i.kind == ResourceGroup {
		return err
	}
	if i.kind == Namespace {
		return e.addTopics(ctx, i.namespace, nil)
	}
	namespaces, err := e.namespacesOf(ctx, i.name)
	for _, ns := range namespaces {
		if err := e.descend(ctx, namespaceID(ns)); err != nil {
			return err
		}
	}
	return err
}

// addTopics adds one of a namespace's topics, or else all.
func (e *exporter) addTopics(ctx context.Context, ns names.Namespace, only *names.Topic) error {
	listed, err := e.topicsIn(ctx, ns)
	if err != nil {
		return err
	}
	// A partition that has outlived its topic cannot be created again.
	listed = slices.DeleteFunc(slices.Clone(listed), func(t rest.ListedTopic) bool {
		return only != nil && t.Topic != *only || t.Topic != t.Base()
	})
	if only != nil && len(listed) == 0 {
		return fmt.Errorf("the %s does not exist", topicID(*only))
	}
	topics, err := rest.Each(ctx, listed, func(ctx context.Context, t rest.ListedTopic) (*resource, error) {
		return e.topic(ctx, t, nil)
	})
	if err != nil {
		return err
	}
	namespace, err := e.resource(ctx, namespaceID(ns), func(*attribute) bool { return false })
	if err != nil {
		return err
	}
	for _, topic := range topics {
		e.found[topic.id] = topic
		markForced(topic.schemas, policy.SchemaStrategy.Effective(e.attributes.layersOf(e.settings, namespace, topic)))
	}
	return nil
}

func (e *exporter) addParents(ctx context.Context, add func(context.Context, id) error) error {
	selected := maps.Clone(e.found)
	for _, kind := range []Kind{Topic, Namespace} {
		for _, r := range e.sorted() {
			if r.kind != kind {
				continue
			}
			parent, _ := r.parent()
			if err := add(ctx, parent); err != nil {
				return err
			}
			if group := r.values[policyLabel(policy.ResourceGroup)].Text; group != "" {
				if err := add(ctx, id{kind: ResourceGroup, name: group}); err != nil {
					return err
				}
			}
		}
	}
	for i, r := range e.found {
		r.isParent = selected[i] == nil
	}
	return nil
}

func (e *exporter) sorted() (all []*resource) {
	for _, r := range e.found {
		all = append(all, r)
	}
	slices.SortFunc(all, byName)
	return all
}

func byName(a, b *resource) int { return strings.Compare(a.name, b.name) }

// setup drops what a new resource gets anyway, so that the file also suits a broker whose cluster has another name.
func (e *exporter) setup() *Setup {
	s := &Setup{resources: e.sorted()}
	for _, r := range s.resources {
		slices.SortFunc(r.subscriptions, byName)
		clusters := map[Kind]string{Tenant: allowedClusters, Namespace: policyLabel(policy.ReplicationClusters)}[r.kind]
		if list := api.Set(r.values[clusters].Texts()); len(list) == 0 ||
			len(e.clusters) == 1 && slices.Equal(list, e.clusters) && !r.namespace.IsV1() {
			delete(r.values, clusters)
		}
		if r.values[bundles].Int() == int64(e.settings.NamespaceBundles) {
			delete(r.values, bundles)
		}
		// A namespace's document has this policy even if it was never set.
		if label := policyLabel(policy.SchemaAutoUpdate); r.values[label].Text == "true" {
			delete(r.values, label)
		}
	}
	return s
}
