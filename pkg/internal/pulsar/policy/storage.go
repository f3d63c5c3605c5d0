package policy

import (
	"maps"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Retention and backlog quotas bound each other, so each one's check finds the other by name.
const (
	retentionName = "retention"
	quotasName    = "backlogQuotas"
)

// Retention is how much acknowledged data is kept.
var Retention = &Policy[api.Retention]{
	Spec: Spec{
		Name: retentionName, Field: "retention_policies", About: "how much acknowledged data is kept",
		Access: "RETENTION", Timed: true,
		Namespace: Level{Noun: "retention", Path: "retention", Missing: NoPolicies},
		Topic: Level{
			Noun: "retention", Path: "retention",
			Applied: AppliedFlag, OlderNouns: []string{"retention"},
		},
		Inputs: []Input{
			{
				Flag:  "--time,-t",
				Kind:  Minutes,
				Field: "retentionTimeInMinutes",
				Key:   "time",
				Help:  "How long to keep it, such as 90m or 3d; -1 is for ever",
			},
			{
				Flag:  "--size,-s",
				Kind:  Megabytes,
				Field: "retentionSizeInMB",
				Key:   "size",
				Help:  "How much to keep, such as 10M or 2G; -1 is everything",
			},
		},
	},
	Broker: func(b *settings.Broker) api.Retention {
		return api.Retention{Minutes: b.RetentionMinutes, Megabytes: int64(b.RetentionMegabytes)}
	},
	Check: checkRetention,
}

func checkRetention(r api.Retention, c Change) error {
	reason := ""
	switch {
	case r.Megabytes < -1:
		reason = "size limit must be >= -1"
	case r.Minutes < -1:
		reason = "time limit must be >= -1"
	case (r.Minutes == 0) != (r.Megabytes == 0):
		reason = "Setting a single time or size limit to 0 is invalid when one of the limits has a non-zero value. " +
			"Use the value of -1 instead of 0 to ignore a specific limit. To disable retention both limits must be set to 0."
	}
	if reason != "" {
		return api.Refuse(http.StatusBadRequest, "Invalid retention policy: %s", reason)
	}
	for _, quota := range ownQuotas(c.Layers) {
		if fits(quota, r) {
			continue
		}
		if c.OnTopic {
			return api.Invalid(
				"Retention Quota must exceed configured backlog quota for topic. Please increase retention quota and retry",
			)
		}
		return api.Invalid("Retention Quota must exceed configured backlog quota for namespace.")
	}
	return nil
}

// BacklogQuotas limits what subscriptions leave unacknowledged.
// Each type of quota is inherited by itself: see EffectiveQuotas.
var BacklogQuotas = &Policy[api.BacklogQuotas]{
	Spec:  Spec{Name: quotasName, Field: "backlog_quota_map", Unset: "{}", HindersCopying: true, Timed: true},
	Check: checkQuotas,
}

// EffectiveQuotas returns the most specific quota of each type.
func EffectiveQuotas(l Layers) api.BacklogQuotas {
	fallback := api.BacklogQuota{
		Bytes:   l.Broker.QuotaBytes,
		Seconds: l.Broker.QuotaSeconds,
		Action:  l.Broker.QuotaAction,
	}
	if l.Broker.QuotaBytes <= 0 && l.Broker.QuotaGigabytes > 0 {
		fallback.Bytes = int64(l.Broker.QuotaGigabytes * (1 << 30))
	}
	quotas := ownQuotas(l)
	for _, kind := range []api.QuotaType{api.QuotaBySize, api.QuotaByAge} {
		if _, ok := quotas[kind]; !ok {
			quotas[kind] = fallback
		}
	}
	return quotas
}

// EnforcedQuotas returns the quotas that apply, with -1 for each limit that does not.
// A namespace's or topic's quota counts with both of its limits, and the broker's only with the one of its type.
func EnforcedQuotas(l Layers) []api.BacklogQuota {
	own := ownQuotas(l)
	effective := EffectiveQuotas(l)
	bySize := effective[api.QuotaBySize]
	byAge := effective[api.QuotaByAge]
	if own[api.QuotaBySize].Seconds <= 0 {
		bySize.Seconds = -1
	}
	if own[api.QuotaByAge].Bytes <= 0 {
		byAge.Bytes = -1
	}
	if byAge.Seconds == 0 {
		byAge.Seconds = -1
	}
	return []api.BacklogQuota{bySize, byAge}
}

// ownQuotas leaves out the broker's default.
func ownQuotas(l Layers) api.BacklogQuotas {
	quotas := api.BacklogQuotas{}
	for _, set := range []Set{l.Namespace, l.GlobalTopic, l.Topic} {
		level, _ := lookUp[api.BacklogQuotas](set, quotasName)
		maps.Copy(quotas, level)
	}
	return quotas
}

func checkQuotas(quotas api.BacklogQuotas, c Change) error {
	var retention api.Retention
	for _, set := range []Set{c.Namespace, c.GlobalTopic, c.Topic} {
		if own, ok := lookUp[api.Retention](set, retentionName); ok {
			retention = own
		}
	}
	for _, quota := range quotas {
		if quota.Action == "" {
			return api.Refuse(http.StatusBadRequest, "A backlog quota needs a policy: one of %v", api.QuotaActions())
		}
		if !fits(quota, retention) {
			level := "namespace"
			if c.OnTopic {
				level = "topic"
			}
			return api.Invalid(
				"Backlog Quota exceeds configured retention quota for %s. Please increase retention quota and retry",
				level,
			)
		}
	}
	return nil
}

// fits reports whether a full backlog is less than what retention keeps.
func fits(quota api.BacklogQuota, r api.Retention) bool {
	tooLarge := r.Megabytes > 0 && quota.Bytes>>20 >= r.Megabytes
	tooOld := r.Minutes > 0 && quota.Seconds/60 >= r.Minutes
	return !tooLarge && !tooOld
}

// MessageTTL is in seconds, and 0 is for ever.
var MessageTTL = &Policy[int32]{
	Spec: Spec{
		Name:           "messageTTL",
		Field:          "message_ttl_in_seconds",
		About:          "how long a message may stay unacknowledged",
		Access:         "TTL",
		HindersCopying: true,
		Timed:          true,
		Namespace: Level{
			Noun:     "message-ttl",
			Path:     "messageTTL",
			Flag:     "--messageTTL,-ttl",
			Negative: "Invalid value for message TTL, message TTL must >= 0",
		},
		Topic: Level{
			Noun: "message-ttl", Path: "messageTTL", Flag: "--ttl,-t", Negative: "Invalid value for message TTL",
			Applied: AppliedFlag, OlderNouns: []string{"message-ttl"}, Query: "messageTTL",
		},
		Inputs: []Input{{Kind: Seconds, Help: "The time, such as 600 or 2h; 0 is for ever"}},
	},
	Broker: func(b *settings.Broker) int32 { return b.TTLSeconds },
}

// SubscriptionExpiry is in minutes, and 0 is for ever.
var SubscriptionExpiry = &Policy[int32]{
	Spec: Spec{
		Name:           "subscriptionExpiry",
		Field:          "subscription_expiration_time_minutes",
		About:          "how long an unused subscription is kept",
		Access:         "SUBSCRIPTION_EXPIRATION_TIME",
		HindersCopying: true,
		Timed:          true,
		InFile:         []Input{{Kind: Minutes}},
		Namespace: Level{
			Noun:     "subscription-expiration-time",
			Path:     "subscriptionExpirationTime",
			Negative: "Invalid value for subscription expiration time",
		},
		Topic: Level{
			Noun:     "subscription-expiration-time",
			Path:     "subscriptionExpirationTime",
			Query:    "subscriptionExpirationTime",
			Applied:  AppliedFlag,
			Negative: "Invalid value for subscription expiration time",
			Since50:  true,
		},
		Inputs: []Input{{Flag: "--time,-t", Kind: Int32, Help: "The time in minutes; 0 is for ever"}},
	},
	Broker: func(b *settings.Broker) int32 { return b.SubscriptionMinutes },
}

// InactiveTopics says when a topic that nobody uses is deleted.
var InactiveTopics = &Policy[api.InactiveTopics]{
	Spec: Spec{
		Name:           "inactiveTopics",
		Field:          "inactive_topic_policies",
		About:          "when an unused topic is deleted",
		Access:         "INACTIVE_TOPIC",
		HindersCopying: true,
		Timed:          true,
		Namespace:      Level{Noun: "inactive-topic-policies", Path: "inactiveTopicPolicies", Missing: NoPolicies},
		Topic: Level{
			Noun:       "inactive-topic-policies",
			Path:       "inactiveTopicPolicies",
			Applied:    AppliedFlag,
			OlderNouns: []string{"inactive-topic-policies"},
		},
		Inputs: []Input{
			{
				Flag:  "--enable-delete-while-inactive,-e|--disable-delete-while-inactive,-d",
				Kind:  Toggle,
				Field: "deleteWhileInactive",
				Key:   "delete",
				Help:  "deletion of unused topics",
			},
			{
				Flag:  "--max-inactive-duration,-t",
				Kind:  Seconds,
				Field: "maxInactiveDurationSeconds",
				Key:   "after",
				Help:  "How long a topic may be unused, such as 10m",
			},
			{
				Flag:  "--delete-mode,-m",
				Kind:  Word,
				Field: "inactiveTopicDeleteMode",
				Key:   "mode",
				Help:  "Whether any subscription keeps a topic, or only a backlog",
				Words: []string{string(api.WhenNoSubscriptions), string(api.WhenCaughtUp)},
			},
		},
	},
	Broker: func(b *settings.Broker) api.InactiveTopics {
		rule := api.InactiveTopics{
			Mode:    b.DeleteInactiveMode,
			Seconds: b.DeleteInactiveEvery,
			Delete:  b.DeleteInactiveTopics,
		}
		if b.DeleteInactiveAfter != nil {
			rule.Seconds = *b.DeleteInactiveAfter
		}
		return rule
	},
}

// CompactionThreshold is in bytes, and 0 leaves compaction to commands.
var CompactionThreshold = &Policy[int64]{
	Spec: Spec{
		Name:   "compactionThreshold",
		Field:  "compaction_threshold",
		About:  "how much new data starts a compaction",
		Access: "COMPACTION",
		Timed:  true,
		Namespace: Level{
			Noun:     "compaction-threshold",
			Path:     "compactionThreshold",
			Method:   http.MethodPut,
			Negative: "compactionThreshold must be 0 or more",
		},
		Topic: Level{
			Noun:       "compaction-threshold",
			Path:       "compactionThreshold",
			Negative:   "Invalid value for compactionThreshold",
			Applied:    AppliedFlag,
			OlderNouns: []string{"compaction-threshold"},
		},
		Inputs: []Input{{Flag: "--threshold,-t", Kind: Bytes, Help: "The size, such as 100M; 0 turns it off"}},
	},
	Broker: func(b *settings.Broker) int64 { return b.CompactionThreshold },
}

const noPersistence = "persistence policies should not be null"

// Persistence is how BookKeeper replicates entries.
var Persistence = &Policy[api.Persistence]{
	Spec: Spec{
		Name: "persistence", Field: "persistence", About: "how BookKeeper replicates entries", RecordedOnly: true,
		Access:    "PERSISTENCE",
		Namespace: Level{Noun: "persistence", Path: "persistence", NoneRefused: noPersistence},
		Topic: Level{
			Noun: "persistence", Path: "persistence", NoneRefused: noPersistence,
			Applied: AppliedFlag, OlderNouns: []string{"persistence"},
		},
		Inputs: []Input{
			{
				Flag:    "--bookkeeper-ensemble,-e",
				Kind:    Int32,
				Field:   "bookkeeperEnsemble",
				Key:     "ensemble",
				Default: "2",
				Least:   new(1),
				Help:    "Bookies that share a ledger",
			},
			{
				Flag:    "--bookkeeper-write-quorum,-w",
				Kind:    Int32,
				Field:   "bookkeeperWriteQuorum",
				Key:     "writeQuorum",
				Default: "2",
				Least:   new(1),
				Help:    "Copies of each entry",
			},
			{
				Flag:    "--bookkeeper-ack-quorum,-a",
				Kind:    Int32,
				Field:   "bookkeeperAckQuorum",
				Key:     "ackQuorum",
				Default: "2",
				Least:   new(1),
				Help:    "Copies that a receipt waits for",
			},
			{
				Flag:    "--ml-mark-delete-max-rate,-r",
				Kind:    Float,
				Field:   "managedLedgerMaxMarkDeleteRate",
				Key:     "maxMarkDeleteRate",
				Default: "0",
				Least:   new(0),
				Help:    "Cursor saves a second; 0 is no limit",
			},
			{
				Flag:     "--ml-storage-class,-c",
				Kind:     Text,
				Field:    "managedLedgerStorageClassName",
				Key:      "storageClass",
				Optional: true,
				Help:     "The storage class",
			},
		},
	},
	Broker: func(*settings.Broker) api.Persistence {
		return api.Persistence{Ensemble: 1, WriteQuorum: 1, AckQuorum: 1, MaxMarkDeleteRate: 0.1}
	},
	Check: checkPersistence,
}

func checkPersistence(p api.Persistence, _ Change) error {
	const most = 5
	for _, count := range []struct {
		name  string
		value int32
	}{{"Ensemble", p.Ensemble}, {"WriteQuorum", p.WriteQuorum}, {"AckQuorum", p.AckQuorum}} {
		if count.value <= 0 || count.value > most {
			return api.Refuse(http.StatusBadRequest, "Bookkeeper-%s must be <= %d and > 0.", count.name, most)
		}
	}
	if p.Ensemble < p.WriteQuorum || p.WriteQuorum < p.AckQuorum {
		return api.Refuse(http.StatusBadRequest, "Bookkeeper Ensemble (%d) >= WriteQuorum (%d) >= AckQuorum (%d)",
			p.Ensemble, p.WriteQuorum, p.AckQuorum)
	}
	return nil
}
