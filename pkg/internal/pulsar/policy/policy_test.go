package policy_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// A name that goes from this list makes stored values unreadable.
func TestStoredNamesStay(t *testing.T) {
	var declared []string
	for _, p := range policy.All() {
		declared = append(declared, p.Describe().Name)
	}
	for name := range strings.FieldsSeq(`allowedClusters antiAffinity autoSubscriptionCreation autoTopicCreation autoUpdateStrategy
		backlogQuotas bookieAffinity bundles compactionThreshold deduplication deduplicationSnapshotInterval delayedDelivery dispatchRate
		dispatcherPause encryptionRequired grants inactiveTopics maxConsumers maxConsumersPerSubscription maxMessageSize maxProducers
		maxSubscriptions maxTopics maxUnackedPerConsumer maxUnackedPerSubscription messageTTL migrated offload offloadBytes offloadLag
		offloadSeconds ownDispatchRates persistence properties publishRate replicationClusters replicatorDispatchRate resourceGroup
		resourceQuotas retention schemaAutoUpdate schemaStrategy schemaValidation subscribeRate subscriptionAuthMode
		subscriptionDispatchRate subscriptionExpiry subscriptionTypes`) {
		if !slices.Contains(declared, name) {
			t.Errorf("no policy is stored as %s", name)
		}
	}
}

func TestTheMostSpecificValueWins(t *testing.T) {
	l := policy.Layers{Broker: settings.Default()}
	l.Broker.MaxProducers = 9
	for _, step := range []struct {
		level *policy.Set
		value int32
	}{{nil, 9}, {&l.Namespace, 5}, {&l.GlobalTopic, 3}, {&l.Topic, 0}} {
		if step.level != nil {
			*step.level = policy.MaxProducers.Put(nil, step.value)
		}
		if got := policy.MaxProducers.Effective(l); got != step.value {
			t.Errorf("got %d, want %d", got, step.value)
		}
	}
}

func TestPartsOfAPolicyAreInheritedByThemselves(t *testing.T) {
	l := policy.Layers{Broker: settings.Default()}
	l.Namespace = policy.BacklogQuotas.Put(
		nil,
		api.BacklogQuotas{api.QuotaByAge: {Bytes: -1, Seconds: 60, Action: api.EvictBacklog}},
	)
	l.Topic = policy.BacklogQuotas.Put(
		nil,
		api.BacklogQuotas{api.QuotaBySize: {Bytes: 100, Seconds: -1, Action: api.FailProducers}},
	)
	if quotas := policy.EffectiveQuotas(l); quotas[api.QuotaByAge].Seconds != 60 ||
		quotas[api.QuotaBySize].Bytes != 100 {
		t.Errorf("quotas: got %v", quotas)
	}

	l.Namespace = policy.SubscriptionDispatchRate.Put(nil, api.DispatchRate{Messages: 1})
	l.GlobalTopic = policy.OwnDispatchRates.Put(nil,
		map[string]api.DispatchRate{"a": {Messages: 2}, "b": {Messages: 3}})
	l.Topic = policy.OwnDispatchRates.Put(nil, map[string]api.DispatchRate{"b": {Messages: 4}})
	for name, want := range map[string]int32{"other": 1, "a": 2, "b": 4} {
		if got := policy.DispatchRateOf(name, l).Messages; got != want {
			t.Errorf("the rate of %s: got %d, want %d", name, got, want)
		}
	}

	wide := api.NewOffload("aws-s3")
	narrow := api.NewOffload("filesystem")
	wide.LagMillis, wide.ThresholdBytes, narrow.ThresholdBytes = new(int64(5)), new(int64(6)), new(int64(7))
	l.Namespace, l.Topic = policy.Offload.Put(nil, wide), policy.Offload.Put(nil, narrow)
	if o := policy.EffectiveOffload(l); *o.LagMillis != 5 || *o.ThresholdBytes != 7 || o.IsS3 || !o.IsFileSystem {
		t.Errorf("offload: got %+v", o)
	}
}

func TestAccept(t *testing.T) {
	retained := policy.Retention.Put(nil, api.Retention{Minutes: 10, Megabytes: 1})
	for _, c := range []struct {
		policy  policy.Descriptor
		onTopic bool
		body    string
		stored  string
		status  int
	}{
		{policy: policy.MessageTTL, body: "0", stored: "0"},
		{policy: policy.MessageTTL, body: "-1", status: http.StatusPreconditionFailed},
		{policy: policy.MessageTTL, body: "2147483648", status: http.StatusBadRequest},
		{policy: policy.MessageTTL, body: `"1.5"`, status: http.StatusBadRequest},
		{policy: policy.SubscriptionTypes, body: `["Shared","Failover","Shared"]`, stored: `["Failover","Shared"]`},
		{policy: policy.SubscriptionTypes, body: `["Round"]`, status: http.StatusBadRequest},
		{policy: policy.SubscriptionTypes, onTopic: true, body: `[]`},
		{policy: policy.SchemaStrategy, onTopic: true, body: `"UNDEFINED"`},
		{policy: policy.SchemaValidation, body: "false"},
		{policy: policy.SchemaValidation, onTopic: true, body: "false", stored: "false"},
		{policy: policy.Retention, body: `{"retentionTimeInMinutes":5}`, status: http.StatusBadRequest},
		{policy: policy.BacklogQuotas, body: `{"destination_storage":{"limit":1048576,"policy":"producer_exception"}}`, status: http.StatusPreconditionFailed},
		{policy: policy.BacklogQuotas, body: `{"message_age":{"limitTime":600,"policy":"producer_exception"}}`, status: http.StatusPreconditionFailed},
		{
			policy: policy.BacklogQuotas, body: `{"message_age":{"limitTime":599,"limit":1048575,"policy":"producer_exception"}}`,
			stored: `{"message_age":{"limit":1048575,"limitSize":1048575,"limitTime":599,"policy":"producer_exception"}}`,
		},
		{policy: policy.AutoTopicCreation, body: `{"allowAutoTopicCreation":true,"topicType":"partitioned","defaultNumPartitions":2000000000}`, status: http.StatusNotAcceptable},
	} {
		change := policy.Change{
			Layers:  policy.Layers{Namespace: retained, Broker: settings.Default()},
			OnTopic: c.onTopic,
		}
		if stored, err := c.policy.Accept([]byte(c.body), change); string(stored) != c.stored ||
			api.StatusOf(err) != c.status {
			t.Errorf("%s %s: got %q and %v, want %q and status %d",
				c.policy.Describe().Name, c.body, stored, err, c.stored, c.status)
		}
	}
}

// Clients create a namespace with the whole document of another, or with one that they never filled in.
func TestDocumentReadsBack(t *testing.T) {
	l := policy.Layers{Broker: settings.Default()}
	l.Namespace = policy.DispatchRate.Put(policy.MessageTTL.Put(nil, 0), api.DispatchRate{Messages: 9})
	l.Namespace = policy.Offload.Put(l.Namespace, api.NewOffload("filesystem"))
	document := policy.Document(l)
	if !json.Valid(document) {
		t.Fatalf("not JSON: %s", document)
	}
	read, err := policy.ParseDocument(document, policy.Layers{Broker: l.Broker})
	if err != nil {
		t.Fatal(err)
	}
	if again := policy.Document(policy.Layers{Namespace: read, Broker: l.Broker}); string(again) != string(document) {
		t.Errorf("got  %s\nwant %s", again, document)
	}
	l.Namespace = read
	l.Broker.EncryptionRequired = true
	if !policy.EncryptionRequired.Effective(l) {
		t.Error("a field at its resting value overrules the broker")
	}
}
