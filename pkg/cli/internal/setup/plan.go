package setup

import (
	"context"
	"maps"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// Options says how far a plan goes.
type Options struct {
	// Prune removes, from each resource of the Setup, the settings and the resources that the Setup does not give it.
	Prune bool
}

type planner struct {
	*reader
	mistakes
	Options

	// have is nil for a resource that the broker lacks. final is each resource as it will be.
	have, final map[id]*resource
	// late follows changes, and removals follows that.
	changes, late, removals []Change
}

// Plan compares the Setup with a broker. Its error has a line for each thing that the broker would refuse.
func (s *Setup) Plan(ctx context.Context, client *rest.Client, options Options) (*Plan, error) {
	r, err := newReader(ctx, client)
	if err != nil {
		return nil, err
	}
	p := &planner{
		reader:   r,
		mistakes: mistakes{source: s.source},
		Options:  options,
		have:     map[id]*resource{},
		final:    map[id]*resource{},
	}
	if err := p.readTopics(ctx, s.ofKind(Topic)); err != nil {
		return nil, err
	}
	for _, kind := range topKinds() {
		for _, want := range s.ofKind(kind) {
			if err := p.plan(ctx, want); err != nil {
				return nil, err
			}
		}
	}
	for _, want := range s.deployables {
		if err := p.planFunction(ctx, want); err != nil {
			return nil, err
		}
	}
	if options.Prune {
		if err := p.prune(ctx, s); err != nil {
			return nil, err
		}
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	p.removals = slices.DeleteFunc(p.removals, func(removal Change) bool { return s.isUsedByFunction(removal.id) })
	return &Plan{Changes: slices.Concat(p.changes, p.late, p.removals), source: s.source, client: client}, nil
}

// neededFor picks the attributes that a resource gives, and those that they are checked against.
func neededFor(want *resource) wanted {
	if want == nil {
		return nil
	}
	has := func(p policy.Descriptor) bool {
		_, isLocal := want.values[policyLabel(p)]
		_, isGlobal := want.values[globalPolicies+"."+p.Describe().Name]
		return isLocal || isGlobal
	}
	return func(a *attribute) bool {
		_, isGiven := want.values[a.label()]
		return isGiven || a.policy == policy.Retention && len(want.values) > 0 ||
			a.policy == policy.BacklogQuotas && (want.kind == Namespace || has(policy.Retention)) ||
			a.policy == policy.SchemaStrategy && len(want.schemas) > 0
	}
}

func (p *planner) model(want *resource) *resource {
	if p.Prune {
		return nil
	}
	return want
}

func (p *planner) readTopics(ctx context.Context, topics []*resource) error {
	wants := map[names.Topic]*resource{}
	isListed := map[names.Namespace]bool{}
	for _, want := range topics {
		wants[want.topic] = want
	}
	var existing []rest.ListedTopic
	for _, want := range topics {
		if isListed[want.namespace] {
			continue
		}
		isListed[want.namespace] = true
		listed, err := p.topicsIn(ctx, want.namespace)
		if err != nil {
			return err
		}
		existing = append(
			existing,
			slices.DeleteFunc(slices.Clone(listed), func(t rest.ListedTopic) bool { return wants[t.Topic] == nil })...)
	}
	found, err := rest.Each(ctx, existing, func(ctx context.Context, t rest.ListedTopic) (*resource, error) {
		return p.topic(ctx, t, p.model(wants[t.Topic]))
	})
	if err != nil {
		return err
	}
	for _, have := range found {
		p.have[have.id] = have
	}
	return nil
}

// lookUp returns a resource as it will be, or nil if neither the Setup nor the broker has it.
func (p *planner) lookUp(ctx context.Context, i id) (r *resource, err error) {
	r, ok := p.final[i]
	if !ok {
		r, err = p.resource(ctx, i, neededFor(newResource(i)))
		p.final[i] = r
	}
	return r, err
}

func (p *planner) plan(ctx context.Context, want *resource) (err error) {
	have := p.have[want.id]
	parent := (*resource)(nil)
	if parentID, ok := want.parent(); ok {
		parent, err = p.lookUp(ctx, parentID)
		if err != nil {
			return err
		} else if parent == nil {
			p.add(want.line(""), "the %s is neither in the file nor on the broker", parentID)
			p.final[want.id] = want
			return nil
		}
	}
	if want.kind != Topic {
		have, err = p.resource(ctx, want.id, neededFor(p.model(want)))
		if err != nil {
			return err
		}
	}
	final, changed := p.compare(want, have)
	p.final[want.id] = final
	if err := p.check(ctx, final, have, parent, changed); err != nil || want.kind != Topic {
		return err
	}
	if have == nil {
		have = newResource(want.id)
	}
	p.checkOverruling(want, parent)
	p.planSchemas(want, have, final, policy.SchemaStrategy.Effective(p.attributes.layersOf(p.settings, parent, final)))
	for _, subscription := range want.subscriptions {
		p.compare(subscription, find(have.subscriptions, subscription.id))
	}
	for _, subscription := range have.subscriptions {
		if p.Prune && find(want.subscriptions, subscription.id) == nil {
			p.remove(subscription.id, "")
		}
	}
	return nil
}

// compare adds the changes of one resource. It returns that as it will be, and the attributes that get a new value.
func (p *planner) compare(want, have *resource) (final *resource, changed []*attribute) {
	isNew := have == nil
	if isNew {
		have = newResource(want.id)
	}
	final = &resource{id: want.id, values: maps.Clone(have.values), lines: want.lines}
	for _, a := range p.attributes[want.kind] {
		if a.set != nil || isNew {
			p.settle(a, final.values, want.values)
		}
	}
	if isNew {
		p.changes = append(
			p.changes,
			Change{Action: Add, id: want.id, line: want.line(""), requests: p.creation(final)},
		)
	}
	for _, a := range p.attributes[want.kind] {
		for _, e := range differences(a, final, have) {
			change := a.change(e, isNew)
			if change.Action != Remove {
				changed = append(changed, a)
			}
			if isLate(a, e) {
				p.late = append(p.late, change)
			} else {
				p.changes = append(p.changes, change)
			}
		}
	}
	return final, slices.Compact(changed)
}

// settle lays what is wanted of an attribute over what is there.
func (p *planner) settle(a *attribute, values, wanted map[string]output.Value) {
	label := a.label()
	value, isGiven := wanted[label]
	if p.Prune && a.remove != nil {
		delete(values, label)
	}
	switch {
	case !isGiven:
	case a.entry != nil:
		merged := output.Value{Kind: output.Object, Items: values[label].Items}
		for _, entry := range value.Items {
			merged = merged.With(entry.Key, entry)
		}
		merged.Items = slices.DeleteFunc(slices.Clone(merged.Items), a.isUnset)
		values[label] = merged
	case a.isUnset(value) || a.form.show(value).Kind == output.Null:
		delete(values, label)
	default:
		values[label] = value
	}
}

func differences(a *attribute, final, have *resource) (edits []edit) {
	value := final.values[a.label()]
	old := have.values[a.label()]
	if a.entry == nil {
		if !a.form.same(value, old) {
			edits = append(edits, edit{resource: final, value: value, old: old})
		}
		return edits
	}
	var keys []string
	for _, entry := range slices.Concat(value.Items, old.Items) {
		keys = append(keys, entry.Key)
	}
	for _, key := range api.Set(keys) {
		if !a.entry.same(value.Field(key), old.Field(key)) {
			edits = append(edits, edit{final, key, value.Field(key), old.Field(key)})
		}
	}
	return edits
}

func (a *attribute) change(e edit, isNew bool) Change {
	c := Change{
		Action:  Update,
		id:      e.id,
		setting: a.label(),
		line:    e.line(a.label()),
		from:    a.form.show(e.old),
		to:      a.form.show(e.value),
	}
	if a.entry != nil {
		c.setting, c.from, c.to = c.setting+"."+e.entry, a.entry.show(e.old), a.entry.show(e.value)
	}
	c.isBound = a.policy == policy.Retention || a.policy == policy.BacklogQuotas ||
		e.kind == Namespace && namesClusters(a)
	send := a.set
	if e.old.Kind == output.Null {
		c.Action = Add
	} else if e.value.Kind == output.Null {
		c.Action = Remove
		send = a.remove
	}
	if send != nil && (!isNew || !a.isInCreation) {
		c.requests = send(e)
	}
	return c
}

// isLate marks what could keep the Setup's own topics and subscriptions from being created.
func isLate(a *attribute, e edit) bool {
	if a.policy == policy.MaxTopics || a.policy == policy.MaxSubscriptions {
		return e.value.Int() > 0 && (e.old.Int() == 0 || e.value.Int() < e.old.Int())
	}
	return a.policy == policy.Migrated && e.value.Kind != output.Null
}
