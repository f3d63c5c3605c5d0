package policy

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has the policies about what the bundled broker lacks: other brokers, BookKeeper,
// tiered storage and plugins.

// AntiAffinity names a group of namespaces that are kept on different brokers.
var AntiAffinity = &Policy[string]{Spec: Spec{Name: "antiAffinity", RecordedOnly: true}}

// BookieAffinity names the bookies that a namespace writes to.
var BookieAffinity = &Policy[api.BookieAffinity]{Spec: Spec{
	Name:         "bookieAffinity",
	RecordedOnly: true,
	Access:       SuperUser,
	InFile: []Input{
		{Kind: Text, Key: "primary", Field: "bookkeeperAffinityGroupPrimary", Optional: true},
		{Kind: Text, Key: "secondary", Field: "bookkeeperAffinityGroupSecondary", Optional: true},
	},
	Namespace: Level{
		Path:         "persistence/bookieAffinity",
		NoContent:    true,
		Missing:      "Namespace not found",
		MissingOnGet: "Namespace not found",
	},
}}

// ResourceQuotas holds the loads that are expected of single bundles, by range.
var ResourceQuotas = &Policy[map[string]api.ResourceQuota]{Spec: Spec{Name: "resourceQuotas", RecordedOnly: true}}

// Migrated says that a namespace has moved to another cluster.
var Migrated = &Policy[bool]{Spec: Spec{
	Name: "migrated", Field: "migrated", Unset: "false", RecordedOnly: true,
	Access:    SuperUser,
	Namespace: Level{Path: "migration", Unset: "false", Permanent: true},
}}

// DeduplicationSnapshotInterval is in seconds. The bundled broker saves that state with its cursors.
var DeduplicationSnapshotInterval = &Policy[int32]{Spec: Spec{
	Name: "deduplicationSnapshotInterval", Field: "deduplicationSnapshotIntervalSeconds", RecordedOnly: true,
	Access: "DEDUPLICATION_SNAPSHOT",
	InFile: []Input{{Kind: Seconds}},
	About:  "how often the state of deduplication is saved",
	Namespace: Level{
		Noun:         "deduplication-snapshot-interval",
		Path:         "deduplicationSnapshotInterval",
		Negative:     "interval must be greater than or equal to 0",
		RemovedBySet: true,
		Missing:      NoPolicies,
	},
	Topic: Level{
		Noun:       "deduplication-snapshot-interval",
		Path:       "deduplicationSnapshotInterval",
		Negative:   "interval must be 0 or more",
		OlderNouns: []string{"deduplication-snapshot-interval"},
	},
	Inputs: []Input{{Flag: "--interval,-i", Kind: Int32, Help: "The interval, in seconds"}},
}}

// DispatcherPause guards against a limit on saved acknowledgements that the bundled broker does not have.
var DispatcherPause = &Policy[bool]{Spec: Spec{
	Name:         "dispatcherPause",
	Field:        "dispatcherPauseOnAckStatePersistentEnabled",
	RecordedOnly: true,
	Access:       "DISPATCHER_PAUSE_ON_ACK_STATE_PERSISTENT",
	About:        "the pause in delivery while there are more acknowledgements than can be saved",
	Namespace: Level{
		Noun:         "dispatcher-pause-on-ack-state-persistent",
		Path:         "dispatcherPauseOnAckStatePersistent",
		Unset:        "false",
		MissingOnGet: NoPolicies,
	},
	Topic: Level{
		Noun:    "dispatcher-pause-on-ack-state-persistent",
		Path:    "dispatcherPauseOnAckStatePersistent",
		Unset:   "false",
		Applied: shortAppliedFlag,
	},
}}

// EntryFilters is refused, as it is on any broker that has no filter of the name.
var EntryFilters = &Policy[api.EntryFilters]{
	Spec: Spec{
		Name:           "entryFilters",
		Field:          "entryFilters",
		About:          "the plugins that filter what is delivered",
		Access:         "ENTRY_FILTERS",
		HindersCopying: true,
		Namespace:      Level{Noun: "entry-filters", Path: "entryFilters"},
		Topic:          Level{Noun: "entry-filters-per-topic", Path: "entryFilters", Applied: AppliedFlag},
		Inputs: []Input{
			{
				Flag:  "--entry-filters-name,-efn",
				Kind:  Text,
				Field: "entryFilterNames",
				Help:  "Their names, with commas between them",
			},
		},
	},
	Check: func(filters api.EntryFilters, _ Change) error {
		for name := range strings.SplitSeq(filters.Names, ",") {
			name = strings.TrimSpace(name)
			if name != "" {
				return api.Refuse(http.StatusBadRequest, "Entry filter '%s' not found", name)
			}
		}
		return api.Refuse(
			http.StatusBadRequest,
			"entryFilterNames can't be empty. To remove entry filters use the remove method.",
		)
	},
}

// Offload says where and when ledgers move to tiered storage.
// Each of its fields is inherited by itself: see EffectiveOffload.
var Offload = &Policy[api.Offload]{
	Spec: Spec{Name: "offload", Field: "offload_policies", RecordedOnly: true},
	Check: func(o api.Offload, _ Change) error {
		switch {
		case o.Driver == "":
		case !api.IsOffloadDriver(o.Driver):
			return UnsupportedOffloadDriver()
		case !o.HasBucket():
			return api.Invalid("The bucket must be specified for namespace offload.")
		}
		return nil
	},
}

// UnsupportedOffloadDriver is the refusal of a driver that is unknown or missing.
func UnsupportedOffloadDriver() error {
	return api.Invalid("The driver is not supported, support value: %s", strings.Join(api.OffloadDrivers(), ","))
}

// These are the older places of three of Offload's fields. Only a namespace's document can set them.
var (
	OffloadBytes = &Policy[int64]{
		Spec: Spec{Name: "offloadBytes", Field: "offload_threshold", Unset: "-1", RecordedOnly: true},
	}
	OffloadSeconds = &Policy[int64]{
		Spec: Spec{Name: "offloadSeconds", Field: "offload_threshold_in_seconds", Unset: "-1", RecordedOnly: true},
	}
	OffloadLag = &Policy[int64]{
		Spec: Spec{Name: "offloadLag", Field: "offload_deletion_lag_ms", RecordedOnly: true},
	}
)

// EffectiveOffload returns the most specific value of each field, or nil if no level has any.
func EffectiveOffload(l Layers) (merged *api.Offload) {
	for _, set := range []Set{l.Namespace, l.GlobalTopic, l.Topic} {
		if stored, ok := set[Offload.Name]; ok {
			_ = json.Unmarshal(stored, &merged) // Only Accept and Put write values.
		}
	}
	return merged
}
