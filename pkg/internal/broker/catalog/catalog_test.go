package catalog_test

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// rig is a catalog, and its listener.
type rig struct {
	*testing.T
	*catalog.Catalog
	store *storage.Store
	heard []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func named(name string) names.Topic { return must(names.ParseTopic(name)) }

func defaultNamespace() names.Namespace { return named("t").Namespace }

func newRig(t *testing.T) *rig {
	t.Helper()
	options := storage.Options{
		Now: time.Now, Logger: slog.New(slog.DiscardHandler), FS: faultfs.New(), SegmentSize: 64 << 10, SkipSync: true,
	}
	r := &rig{T: t, store: must(storage.Open(t.TempDir(), options))}
	t.Cleanup(func() { r.check(r.store.Close()) })
	r.open()
	return r
}

// open leaves the catalog before it as a crash would.
func (r *rig) open() {
	r.Catalog = must(catalog.Open(catalog.Options{
		Store: r.store, Settings: settings.Default(), Logger: slog.New(slog.DiscardHandler), Now: time.Now, Listener: r,
	}))
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) note(event string, scope catalog.Scope) {
	for _, name := range scope.Topics {
		event += " " + name.Local
	}
	if len(scope.Topics) == 0 {
		event += " " + scope.Namespace.String()
	}
	if scope.KeepsDeadlines {
		event += ", untimed"
	}
	r.heard = append(r.heard, event)
}

func (r *rig) TopicsCreated([]names.Topic) {}

func (r *rig) GrantsChanged(scope catalog.Scope) { r.note("grants", scope) }

func (r *rig) PoliciesChanged(scope catalog.Scope) error {
	r.note("policies", scope)
	return nil
}

func (r *rig) grantToAnn(name string, actions ...api.Action) {
	r.Helper()
	r.check(r.Grants.Set(defaultNamespace(), catalog.TopicGrant{Topic: named(name), Role: "ann", Actions: actions}))
}

func (r *rig) changeNamespace(change func(policy.Set) policy.Set) {
	r.Helper()
	r.check(r.Policies.ChangeNamespace(defaultNamespace(), func(l policy.Layers) (policy.Set, error) {
		return change(l.Namespace), nil
	}))
}

func TestAChangeNamesOnlyWhatItTouched(t *testing.T) {
	r := newRig(t)
	r.check(r.Topics.CreatePartitioned(named("wide"), 2, nil))
	r.check(r.Topics.Create(named("wider"), nil))
	r.grantToAnn("wider", "produce")
	r.check(r.Policies.ChangeTopic(named("wide"), false, func(own policy.Set, _ policy.Layers) (policy.Set, error) {
		return policy.MaxProducers.Put(own, 1), nil
	}))
	r.changeNamespace(func(own policy.Set) policy.Set { return policy.MaxProducers.Put(own, 2) })
	r.changeNamespace(func(own policy.Set) policy.Set { return policy.MessageTTL.Put(own, 60) })
	r.changeNamespace(func(own policy.Set) policy.Set {
		return policy.ChangeGrants(own, func(all *api.AuthPolicies) { all.Namespace["bob"] = []api.Action{"consume"} })
	})
	r.want("the listener heard", strings.Join(r.heard, "\n"), `grants wider
policies wide-partition-0 wide-partition-1 wide
policies public/default, untimed
policies public/default
grants public/default`)
	r.want("a partition's limit", policy.MaxProducers.Effective(must(r.Policies.Layers(named("wide-partition-1")))), 1)
	r.want("another topic's", policy.MaxProducers.Effective(must(r.Policies.Layers(named("wider")))), 2)
}

func TestAGrantOnATopicRewritesNoOtherAndOutlivesACrashAndAStop(t *testing.T) {
	r := newRig(t)
	stored := func() records.Namespace { return must(records.Get(r.store, records.Namespaces, "public/default")) }
	before := stored()
	for _, name := range []string{"kept", "revoked"} {
		r.check(r.Topics.Create(named(name), nil))
		r.grantToAnn(name, "produce")
	}
	r.want("the namespace's record is as it was", reflect.DeepEqual(stored(), before), true)

	r.check(r.Close())
	r.want("the journal is empty after a stop", must(records.IsEmpty(r.store, records.GrantChanges)), true)
	r.open()
	r.grantToAnn("revoked")
	r.open()
	r.want("the grants that were kept", must(r.Grants.OnTopic(named("kept"))), api.Grants{"ann": {"produce"}})
	r.want("the grants that were revoked", must(r.Grants.OnTopic(named("revoked"))), api.Grants{})
	document := string(must(r.Policies.Document(defaultNamespace())))
	r.want("the document has the kept one", strings.Contains(document, "default/kept"), true)
	r.want("the document has the revoked one", strings.Contains(document, "default/revoked"), false)
}

func TestADeletionIsOutdatedByATopicThatItDidNotList(t *testing.T) {
	r := newRig(t)
	r.check(r.Topics.CreatePartitioned(named("wide"), 1, nil))
	deletion := must(r.Topics.PartitionedDeletion(named("wide")))
	r.check(r.Topics.Grow(named("wide"), 2))
	r.want("the commit", deletion.Commit(), catalog.ErrOutdated)
	r.want("topics", len(must(r.Topics.List(defaultNamespace(), names.Persistent))), 2)
	r.check(must(r.Topics.PartitionedDeletion(named("wide"))).Commit())
	r.want("topics afterwards", len(must(r.Topics.List(defaultNamespace(), names.Persistent))), 0)
}

func TestWhatBelongsToANameGoesWithItsTopic(t *testing.T) {
	r := newRig(t)
	r.check(r.Topics.Create(named("t"), nil))
	r.grantToAnn("t", "produce")
	must(r.Schemas.Upload(named("t"), schema.Schema{Type: schema.String}))
	r.check(must(r.Topics.Deletion(named("t"), false)).Commit())
	r.check(r.Topics.Create(named("t"), nil))
	r.want("grants", must(r.Grants.OnTopic(named("t"))), api.Grants{})
	r.want("schemas", len(must(r.Schemas.History(named("t")))), 0)
}

func TestFirstUseCreatesOnlyWhatItMay(t *testing.T) {
	refused := errors.New("refused")
	for _, c := range []struct {
		name      string
		mayCreate bool
		want      any
	}{
		{"new", true, nil},
		{"new", false, refused},
		{"non-persistent://public/default/new", true, nil},
		{"wide-partition-2", true, refused},
		{"wide", true, "persistent://public/default/wide is a partitioned topic: use its partitions"},
		{"public/missing/new", true, "Namespace not found"},
	} {
		r := newRig(t)
		r.check(r.Topics.CreatePartitioned(named("wide"), 2, nil))
		err := r.Topics.Ensure(named(c.name), &catalog.FirstUse{MayCreate: c.mayCreate, Refusal: refused})
		r.want(c.name, err, c.want)
		r.want(c.name+" exists", must(r.Topics.Exists(named(c.name))), c.want == nil)
	}
}

func TestEachVisitsEveryTopicOnceAcrossPages(t *testing.T) {
	r := newRig(t)
	r.check(r.Topics.CreatePartitioned(named("wide"), 2500, nil))
	r.check(r.Topics.Create(named("pulsar/system/elsewhere"), nil))
	visits := 0
	seen := map[names.Topic]bool{}
	r.check(r.Topics.Each(defaultNamespace(), func(name names.Topic) bool {
		visits++
		seen[name] = true
		return true
	}))
	r.want("visits and topics", []int{visits, len(seen)}, []int{2500, 2500})
}

func avroWithFields(count int) schema.Schema {
	fields := make([]string, count)
	for i := range fields {
		fields[i] = fmt.Sprintf(`{"name":"f%d","type":"int","default":0}`, i)
	}
	text := `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
	return schema.Schema{Type: schema.Avro, Data: []byte(text)}
}

func TestFindingAKnownSchemaCostsTheSameAfterManyVersions(t *testing.T) {
	allocations := func(versions int) float64 {
		r := newRig(t)
		for i := range versions {
			must(r.Schemas.Upload(named("t"), avroWithFields(31-versions+i)))
		}
		latest := avroWithFields(30)
		return testing.AllocsPerRun(3, func() {
			r.want("its version", must(r.Schemas.Add(named("t"), latest, api.AlwaysCompatible, false)), versions-1)
		})
	}
	if few, many := allocations(2), allocations(20); many > 1.5*few {
		t.Errorf("it allocates %v times after 2 versions, and %v after 20", few, many)
	}
}
