package setup

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// reader asks a broker what it has. Only topic and what it calls may run in several goroutines at once: they write to
// none of its maps.
type reader struct {
	client     *rest.Client
	attributes attributes

	// clusters is nil if the broker does not show them to this user.
	clusters []string
	// settings has those of the broker's that bound a policy, or else generous ones.
	settings *settings.Broker
	// mayHavePlugins is false for a broker that is known to have no entry filters.
	mayHavePlugins bool

	// documents has each resource that was asked for. That of a missing one is null.
	documents map[id]output.Value
	topics    map[names.Namespace][]rest.ListedTopic
}

func isDenied(err error) bool {
	return api.StatusOf(err) == http.StatusUnauthorized || api.StatusOf(err) == http.StatusForbidden
}

func newReader(ctx context.Context, client *rest.Client) (*reader, error) {
	r := &reader{
		client:     client,
		attributes: allAttributes(),
		documents:  map[id]output.Value{},
		topics:     map[names.Namespace][]rest.ListedTopic{},
	}
	var err error
	r.clusters, err = rest.Get[[]string](ctx, client, "/admin/v2/clusters")
	if err != nil && !isDenied(err) {
		return nil, err
	}
	runtime, err := rest.Get[output.Value](ctx, client, "/admin/v2/brokers/configuration/runtime")
	if err != nil && api.StatusOf(err) == 0 {
		return nil, err
	}
	r.mayHavePlugins = err != nil || runtime.Field("entryFiltersDirectory").Kind != output.Null
	r.settings = settings.Default()
	r.settings.MaxMessageSize = math.MaxInt32
	for _, setting := range runtime.Pick("maxMessageSize", "maxNumPartitionsPerPartitionedTopic", "schemaCompatibilityStrategy", "defaultNumberOfNamespaceBundles").WithoutNulls().Items {
		if changed, _, err := r.settings.With(map[string]string{setting.Key: setting.Text}); err == nil {
			r.settings = changed
		}
	}
	return r, nil
}

// document returns that of a resource group, a tenant or a namespace, or null if it does not exist.
func (r *reader) document(ctx context.Context, i id) (output.Value, error) {
	if document, ok := r.documents[i]; ok {
		return document, nil
	}
	document, err := rest.Get[output.Value](ctx, r.client, i.path())
	if err != nil && api.StatusOf(err) != http.StatusNotFound {
		return document, fmt.Errorf("read the %s: %w", i, err)
	}
	r.documents[i] = document
	return document, nil
}

// wanted picks the attributes that are worth a request. Nil picks all.
type wanted func(*attribute) bool

// resource returns nil if it does not exist.
func (r *reader) resource(ctx context.Context, i id, isWanted wanted) (*resource, error) {
	document, err := r.document(ctx, i)
	if err != nil || document.Kind == output.Null {
		return nil, err
	}
	return r.values(ctx, i, document, isWanted)
}

func (r *reader) values(ctx context.Context, i id, document output.Value, isWanted wanted) (*resource, error) {
	found := newResource(i)
	for _, a := range r.attributes[i.kind] {
		var value output.Value
		var err error
		if a.pick != nil {
			value = a.pick(document)
		} else if a.suits(i) && (isWanted == nil || isWanted(a)) {
			value, err = r.ask(ctx, a, i)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s of the %s: %w", a.label(), i, err)
		}
		if a.entry != nil {
			value.Items = slices.DeleteFunc(slices.Clone(value.Items), a.isUnset)
		}
		if !a.isUnset(value) && a.form.show(value).Kind != output.Null && (a.entry == nil || len(value.Items) > 0) {
			found.values[a.label()] = value
		}
	}
	return found, nil
}

func (r *reader) ask(ctx context.Context, a *attribute, i id) (output.Value, error) {
	response, err := r.client.Do(ctx, rest.Request{Method: http.MethodGet, Path: a.get(i)})
	switch status := api.StatusOf(err); {
	// Some routes say 404 for no value, an older broker lacks some, and one whose topics have no policies says 405.
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || a.isSuperUsers && isDenied(err):
		return output.Value{}, nil
	case err != nil || len(response.Body) == 0:
		return output.Value{}, err
	case a.isText:
		return output.Text(string(response.Body)), nil
	}
	value, err := output.Parse(response.Body)
	if a.part != "" {
		value = value.Field(a.part)
	}
	return value, err
}

// topicsIn returns none for a namespace that does not exist.
func (r *reader) topicsIn(ctx context.Context, ns names.Namespace) ([]rest.ListedTopic, error) {
	if topics, ok := r.topics[ns]; ok {
		return topics, nil
	}
	document, err := r.document(ctx, namespaceID(ns))
	if err != nil || document.Kind == output.Null {
		return nil, err
	}
	r.topics[ns], err = r.client.Topics(ctx, ns)
	if err != nil {
		return nil, fmt.Errorf("list the topics of %s: %w", ns, err)
	}
	return r.topics[ns], nil
}

// topic reads one that topicsIn has listed. With a model it asks only for what is needed to compare the two.
func (r *reader) topic(ctx context.Context, listed rest.ListedTopic, model *resource) (found *resource, err error) {
	i := topicID(listed.Topic)
	own := member("auth_policies", "destination_auth", i.name)(r.documents[namespaceID(i.namespace)])
	document := output.Value{Kind: output.Object}.With("grants", own)
	if listed.IsPartitioned {
		metadata, err := rest.Get[output.Value](ctx, r.client, i.path()+"/partitions")
		if err != nil {
			return nil, fmt.Errorf("read the %s: %w", i, err)
		}
		document = document.With(partitions, metadata.Field(partitions))
	}
	found, err = r.values(ctx, i, document, neededFor(model))
	if err != nil {
		return nil, err
	}
	if model == nil || len(model.schemas) > 0 {
		found.schemas, err = readVersions(ctx, r.client, i)
		if err != nil {
			return nil, fmt.Errorf("read the schema of the %s: %w", i, err)
		}
	}
	if listed.IsPersistent() && (model == nil || len(model.subscriptions) > 0) {
		found.subscriptions, err = r.subscriptions(ctx, listed, model)
	}
	return found, err
}

// subscriptions returns those that outlive their consumers, and that are on at least one partition.
func (r *reader) subscriptions(
	ctx context.Context, topic rest.ListedTopic, model *resource,
) (all []*resource, err error) {
	stats, err := rest.Get[output.Value](
		ctx,
		r.client,
		topic.StatsPath()+"?perPartition=true&subscriptionBacklogSize=false&excludePublishers=true&excludeConsumers=true",
	)
	if err != nil &&
		api.StatusOf(err) != http.StatusNotFound { // A partitioned topic may have none of its partitions yet.
		return nil, fmt.Errorf("read the subscriptions of %s: %w", topic, err)
	}
	parts := []output.Value{stats}
	if topic.IsPartitioned {
		parts = stats.Field("partitions").Sorted().Items
	}
	isSeen := map[string]bool{}
	for _, part := range parts {
		for _, document := range part.Field(subscriptionsKey).Sorted().Items {
			if isSeen[document.Key] || document.Field("isDurable").Text == "false" ||
				rest.IsSystemSubscription(document.Key) {
				continue
			}
			isSeen[document.Key] = true
			i := subscriptionID(topic.Topic, document.Key)
			isWanted := wanted(nil)
			if model != nil {
				isWanted = neededFor(find(model.subscriptions, i))
				if isWanted == nil {
					continue
				}
			}
			found, err := r.values(ctx, i, document, isWanted)
			if err != nil {
				return nil, err
			}
			all = append(all, found)
		}
	}
	return all, nil
}

func (r *reader) namespacesOf(ctx context.Context, tenant string) (all []names.Namespace, err error) {
	list, err := rest.Get[[]string](ctx, r.client, "/admin/v2/namespaces/"+tenant)
	if err != nil {
		return nil, fmt.Errorf("list the namespaces of %s: %w", tenant, err)
	}
	for _, name := range api.Set(list) {
		ns, err := names.ParseNamespace(name)
		if err != nil {
			return nil, err
		}
		// Brokers make these for themselves.
		if name != "public/functions" && (tenant != systemTenant || ns.Name != "system" && !ns.IsV1()) {
			all = append(all, ns)
		}
	}
	return all, nil
}

const systemTenant = "pulsar"
