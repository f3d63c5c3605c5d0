package repair

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

// restoration is one run of Restore.
type restoration struct {
	steward
	storage.Remains
	tx *storage.Tx
	storage.Findings
}

// Restore leaves nothing to be trimmed or deleted because the policy or the subscription that kept it is gone.
func (s steward) Restore(tx *storage.Tx, remains storage.Remains) ([]storage.Finding, error) {
	r := &restoration{steward: s, Remains: remains, tx: tx}
	ownerOf := func(id storage.StreamID) string { return remains.Owners[id] }
	for _, key := range remains.Mended {
		subject, what := describe(key, ownerOf)
		r.NoteMendable(subject, "%s has a flipped bit, which its checksum puts right", what)
	}
	for _, key := range remains.Lost {
		remedy, err := r.replace(key)
		if err != nil {
			return nil, err
		}
		subject, what := describe(key, ownerOf)
		r.NoteLoss(subject, "%s is lost%s", what, remedy)
	}
	if err := r.adoptStreams(); err != nil {
		return nil, err
	}
	err := errors.Join(r.restoreNamespaces(), r.restoreTransactions())
	return r.Findings, err
}

// restoreTransactions has each topic read its markers again when it is next loaded,
// since a repair may also bring trimmed entries back.
// A transaction must not get the number of one that a topic knows as aborted.
func (r *restoration) restoreTransactions() (err error) {
	for id, owner := range r.Owners {
		record, found, failure := records.TxnBuffers.Get(r.tx, records.StreamKey(id))
		record.IsRepaired = true
		if failure == nil && (found || r.IsPartial && !strings.HasPrefix(owner, records.ViewOwner)) {
			failure = records.TxnBuffers.Put(r.tx, records.StreamKey(id), record)
		}
		err = errors.Join(err, failure)
	}
	if r.IsPartial {
		err = errors.Join(err, r.putUnusedNumber(records.OtherCoordinators))
	}
	return err
}

func (r *restoration) putUnusedNumber(coordinator string) error {
	return records.Coordinators.Put(r.tx, coordinator, records.Coordinator{Next: time.Now().UnixMicro()})
}

func keepAll(policies policy.Set) policy.Set {
	return policy.Retention.Put(policies, api.Retention{Minutes: -1, Megabytes: -1})
}

// replace puts a safe record where one was lost, and says what that is.
func (r *restoration) replace(key storage.Key) (remedy string, err error) {
	switch key.Table {
	case string(records.Subscriptions):
		return "; it starts again from the oldest stored message", records.Subscriptions.Put(r.tx,
			key.Name, records.Subscription{})
	case string(records.CursorChanges):
		return "; those messages are delivered again", nil
	case string(records.GrantChanges):
		// The namespace's record may have grants that the lost change had revoked.
		return "; the topic has no grants of its own now", records.GrantChanges.Put(r.tx, key.Name, api.Grants{})
	case string(records.TxnBuffers):
		return "; it is rebuilt from the topic's markers", records.TxnBuffers.Put(r.tx, key.Name, records.TxnBuffer{})
	case string(records.AbortedTxns):
		return "; its messages stay hidden", records.AbortedTxns.Put(r.tx,
			key.Name, records.AbortedTxn{Before: math.MaxInt64})
	case string(records.Txns):
		return "; it is aborted in each topic and subscription that its outcome had not reached", nil
	case string(records.Coordinators):
		return "; it goes on from a number that was never used", r.putUnusedNumber(key.Name)
	case string(records.TopicPolicies):
		return "; it gets unlimited retention in their place", records.TopicPolicies.Put(r.tx,
			key.Name, records.OwnPolicies{Local: keepAll(policy.Set{})})
	case string(records.Namespaces):
		ns, err := names.ParseNamespace(key.Name)
		return ", with its policies and grants; it gets unlimited retention", errors.Join(err, r.putNamespace(ns))
	case string(records.Tenants):
		return ", with its admin roles", r.putTenant(key.Name)
	case string(records.Functions):
		return "; create the function again, which finds its state and its subscription as they were", nil
	case string(records.FunctionCodePieces):
		return "; the function does not start until 'functions update' uploads its file again", nil
	case string(records.Partitioned):
		var count int32
		for partition := range records.Topics.Keys(r.tx, key.Name+names.PartitionSuffix) {
			if index, err := strconv.ParseInt(partition[len(key.Name+names.PartitionSuffix):], 10, 32); err == nil {
				count = max(count, int32(index)+1)
			}
		}
		if count > 0 {
			return fmt.Sprintf(
				"; it gets the %d partitions that exist",
				count,
			), records.Partitioned.Put(r.tx, key.Name, records.PartitionedTopic{Partitions: count})
		}
	}
	return "", nil
}

// adoptStreams gives each stream that no record refers to back to its topic, or to a new one if its owner is not known.
func (r *restoration) adoptStreams() error {
	claims, err := r.Claims(r.tx)
	for _, id := range slices.Sorted(maps.Keys(r.Owners)) {
		if _, isClaimed := claims[id]; !isClaimed && err == nil {
			err = r.adopt(id)
		}
	}
	return err
}

func (r *restoration) adopt(id storage.StreamID) error {
	if r.Owners[id] == "" {
		if _, err := wire.ParseEntry(r.Samples[id]); err != nil {
			delete(r.Owners, id)
			r.NoteLoss(fmt.Sprint("stream ", id), "it is a compacted view whose topic is not known, and is dropped")
			return nil
		}
		r.Owners[id] = fmt.Sprint("persistent://public/lost-and-found/stream-", id)
	}
	owner, isView := strings.CutPrefix(r.Owners[id], records.ViewOwner)
	name, err := names.ParseTopic(owner)
	if err != nil {
		return err
	}
	record, _, err := records.Topics.Get(r.tx, records.TopicKey(name))
	compacted, _, failure := records.Subscriptions.Get(r.tx,
		records.StreamKey(record.Stream)+records.CompactionSubscription)
	switch {
	case !isView && record.Stream == 0:
		record.Stream = id
		r.NoteMendable(owner, "it has no record, and gets a new one for the messages of stream %d", id)
	case isView && record.Stream != 0 && record.View == 0:
		record.View = id
		record.Horizon = compacted.Cursor.Start
	default:
		delete(r.Owners, id)
		r.NoteMendable(owner, "nothing refers to its stream %d, which is dropped", id)
		return nil
	}
	return errors.Join(err, failure, records.Topics.Put(r.tx, records.TopicKey(name), record))
}

func (r *restoration) restoreNamespaces() error {
	wanted := map[string]bool{}
	for key := range records.Topics.Keys(r.tx, "") {
		ns, _, _ := strings.Cut(key, records.Separator)
		wanted[ns] = true
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		ns, err := names.ParseNamespace(name)
		record, found, failure := records.Namespaces.Get(r.tx, name)
		err = errors.Join(err, failure)
		switch {
		case err != nil:
		case !found:
			r.NoteLoss(name, "it has no record, and gets a new one with unlimited retention")
			err = r.putNamespace(ns)
		case r.IsPartial:
			r.NoteMendable(
				name,
				"it gets unlimited retention, because subscriptions or policies that kept its messages may be lost",
			)
			err = records.Namespaces.Put(r.tx, name, records.Namespace{Policies: keepAll(record.Policies)})
		}
		if err == nil && !records.Tenants.Has(r.tx, ns.Tenant) {
			r.NoteLoss(ns.Tenant, "it has no record, and gets a new one without admin roles")
			err = r.putTenant(ns.Tenant)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restoration) putNamespace(ns names.Namespace) error {
	bundles, err := catalog.CompleteBundles(api.Bundles{}, r.settings)
	policies := policy.ReplicationClusters.Put(policy.Bundles.Put(keepAll(policy.Set{}), bundles),
		[]string{r.settings.ClusterName})
	return errors.Join(err, records.Namespaces.Put(r.tx, ns.String(), records.Namespace{Policies: policies}))
}

func (r *restoration) putTenant(name string) error {
	tenant := api.Tenant{AdminRoles: []string{}, AllowedClusters: []string{r.settings.ClusterName}}
	return records.Tenants.Put(r.tx, name, records.Tenant{Tenant: tenant})
}
