package engine

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// steward is the engine's part in verifying and repairing a directory. No engine is open meanwhile.
type steward struct{ settings *settings.Broker }

// Steward returns what storage.Verify and storage.Repair need to know of the engine's records.
func Steward(s *settings.Broker) storage.Steward { return steward{s} }

// Claims goes by the cursors too, so that the id of an entry that was acknowledged is never given to another.
func (steward) Claims(tx *storage.Tx) (map[storage.StreamID]storage.Claim, error) {
	records, err := topicTable.All(tx, "")
	if err != nil {
		return nil, err
	}
	claims := map[storage.StreamID]storage.Claim{}
	for key, record := range records {
		name, err := parseTopicKey(key)
		if err != nil {
			return nil, err
		}
		subs, err := subscriptionTable.All(tx, streamKey(record.Stream))
		marks, _, failure := dedupTable.Get(tx, streamKey(record.Stream))
		buffer, _, bufferErr := bufferTable.Get(tx, streamKey(record.Stream))
		if err := errors.Join(err, failure, bufferErr); err != nil {
			return nil, err
		}
		end := max(record.Horizon, marks.Upto, buffer.Upto)
		for _, sub := range subs {
			cursor, err := sub.Cursor.Restore()
			if err != nil {
				return nil, err
			}
			end = max(end, cursor.Reach())
		}
		claims[record.Stream] = storage.Claim{Owner: name.String(), End: end}
		claims[record.View], claims[record.Draft] = storage.Claim{Owner: viewOwner + name.String()}, storage.Claim{Owner: viewOwner + name.String()}
	}
	delete(claims, 0)
	return claims, nil
}

// StandIn is a marker, which consumers are never sent. It has the publish time of the entry before it, so searches by time still work.
func (steward) StandIn(owner string, before []byte, millis int64) ([]byte, error) {
	isView, original := strings.HasPrefix(owner, viewOwner), subscription.Entry{}
	if isView && before != nil {
		original, before = originalOf(storage.Entry{Data: before}), before[viewHeadSize:]
		original.Seq++
		original.ID.Entry++
	}
	metadata := &pb.MessageMetadata{ProducerName: new(standInProducer), SequenceId: new(uint64(0)), PublishTime: new(uint64(millis)), MarkerType: new(int32(0))}
	if earlier, err := wire.ParseEntry(before); err == nil {
		metadata.PublishTime = earlier.Metadata.PublishTime
	}
	var err error
	original.Entry, err = wire.NewEntry(metadata, nil)
	if isView {
		return encodeForView(original), err
	}
	return original.Bytes, err
}

const standInProducer = "pulsarkit.lost-entry"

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

// restoreTransactions has each topic read its markers again when it is next loaded, since a repair may also bring trimmed entries back.
// A transaction must not get the number of one that a topic knows as aborted.
func (r *restoration) restoreTransactions() (err error) {
	for id, owner := range r.Owners {
		record, found, failure := bufferTable.Get(r.tx, streamKey(id))
		record.IsRepaired = true
		if failure == nil && (found || r.IsPartial && !strings.HasPrefix(owner, viewOwner)) {
			failure = bufferTable.Put(r.tx, streamKey(id), record)
		}
		err = errors.Join(err, failure)
	}
	if r.IsPartial {
		err = errors.Join(err, r.putUnusedNumber(otherCoordinators))
	}
	return err
}

func (r *restoration) putUnusedNumber(coordinator string) error {
	return coordinatorTable.Put(r.tx, coordinator, coordinatorRecord{Next: time.Now().UnixMicro()})
}

// describe names a record for a user.
func describe(key storage.Key, ownerOf func(storage.StreamID) string) (subject, what string) {
	subject = strings.ReplaceAll(key.Name, separator, "/")
	if name, err := parseTopicKey(key.Name); err == nil {
		subject = name.String()
	}
	owner := func() string {
		id, _ := strconv.ParseUint(key.Name[:streamKeySize], 16, 64)
		return ownerOf(storage.StreamID(id))
	}
	switch key.Table {
	case string(dedupTable):
		return owner(), "the record of its producers' sequence ids"
	case string(subscriptionTable):
		return owner(), "the cursor of subscription " + strconv.Quote(key.Name[streamKeySize:])
	case string(bufferTable):
		return owner(), "the record of its open transactions"
	case string(abortedTable):
		return owner(), "the record of the aborted transaction " + key.Name[streamKeySize:]
	case string(txnTable):
		return "transaction " + subject, "its record"
	case string(coordinatorTable):
		return "transaction coordinator " + subject, "its counter"
	case "":
		return "meta.db", "its structure or its index"
	}
	return subject, "its record in " + key.Table
}

func keepAll(policies policy.Set) policy.Set {
	return policy.Retention.Put(policies, api.Retention{Minutes: -1, Megabytes: -1})
}

// replace puts a safe record where one was lost, and says what that is.
func (r *restoration) replace(key storage.Key) (remedy string, err error) {
	switch key.Table {
	case string(subscriptionTable):
		return "; it starts again from the oldest stored message", subscriptionTable.Put(r.tx, key.Name, subscriptionRecord{})
	case string(bufferTable):
		return "; it is rebuilt from the topic's markers", bufferTable.Put(r.tx, key.Name, bufferRecord{})
	case string(abortedTable):
		return "; its messages stay hidden", abortedTable.Put(r.tx, key.Name, abortedRecord{Before: math.MaxInt64})
	case string(txnTable):
		return "; it is aborted in each topic and subscription that its outcome had not reached", nil
	case string(coordinatorTable):
		return "; it goes on from a number that was never used", r.putUnusedNumber(key.Name)
	case string(topicPolicyTable):
		return "; it gets unlimited retention in their place", topicPolicyTable.Put(r.tx, key.Name, TopicPolicies{Local: keepAll(policy.Set{})})
	case string(namespaceTable):
		ns, err := names.ParseNamespace(key.Name)
		return ", with its policies and grants; it gets unlimited retention", errors.Join(err, r.putNamespace(ns))
	case string(tenantTable):
		return ", with its admin roles", r.putTenant(key.Name)
	case string(partitionedTable):
		var count int32
		for partition := range topicTable.Keys(r.tx, key.Name+names.PartitionSuffix) {
			if index, err := strconv.ParseInt(partition[len(key.Name+names.PartitionSuffix):], 10, 32); err == nil {
				count = max(count, int32(index)+1)
			}
		}
		if count > 0 {
			return fmt.Sprintf("; it gets the %d partitions that exist", count), partitionedTable.Put(r.tx, key.Name, partitionedRecord{Partitions: count})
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
	owner, isView := strings.CutPrefix(r.Owners[id], viewOwner)
	name, err := names.ParseTopic(owner)
	if err != nil {
		return err
	}
	record, _, err := topicTable.Get(r.tx, topicKey(name))
	compacted, _, failure := subscriptionTable.Get(r.tx, streamKey(record.Stream)+compactionSubscription)
	switch {
	case !isView && record.Stream == 0:
		record.Stream = id
		r.NoteMendable(owner, "it has no record, and gets a new one for the messages of stream %d", id)
	case isView && record.Stream != 0 && record.View == 0:
		record.View, record.Horizon = id, compacted.Cursor.Start
	default:
		delete(r.Owners, id)
		r.NoteMendable(owner, "nothing refers to its stream %d, which is dropped", id)
		return nil
	}
	return errors.Join(err, failure, topicTable.Put(r.tx, topicKey(name), record))
}

func (r *restoration) restoreNamespaces() error {
	wanted := map[string]bool{}
	for key := range topicTable.Keys(r.tx, "") {
		ns, _, _ := strings.Cut(key, separator)
		wanted[ns] = true
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		ns, err := names.ParseNamespace(name)
		record, found, failure := namespaceTable.Get(r.tx, name)
		err = errors.Join(err, failure)
		switch {
		case err != nil:
		case !found:
			r.NoteLoss(name, "it has no record, and gets a new one with unlimited retention")
			err = r.putNamespace(ns)
		case r.IsPartial:
			r.NoteMendable(name, "it gets unlimited retention, because subscriptions or policies that kept its messages may be lost")
			err = namespaceTable.Put(r.tx, name, namespaceRecord{keepAll(record.Policies)})
		}
		if err == nil && !tenantTable.Has(r.tx, ns.Tenant) {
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
	bundles, err := completeBundles(api.Bundles{}, r.settings)
	policies := policy.ReplicationClusters.Put(policy.Bundles.Put(keepAll(policy.Set{}), bundles), []string{r.settings.ClusterName})
	return errors.Join(err, namespaceTable.Put(r.tx, ns.String(), namespaceRecord{policies}))
}

func (r *restoration) putTenant(name string) error {
	return tenantTable.Put(r.tx, name, api.Tenant{AdminRoles: []string{}, AllowedClusters: []string{r.settings.ClusterName}})
}

// reportDamage logs what opening the store has found.
func (e *Engine) reportDamage() {
	ownerOf := func(id storage.StreamID) string {
		stream, err := e.store.Stream(id)
		if err != nil {
			return fmt.Sprint("stream ", id)
		}
		return stream.Owner()
	}
	mended, damaged := e.store.FoundAtOpen()
	for _, key := range mended {
		subject, what := describe(key, ownerOf)
		e.logger.Warn("a flipped bit in the metadata was put right; check the disk", "of", subject, "in", what)
	}
	for _, key := range damaged {
		subject, what := describe(key, ownerOf)
		e.logger.Error("stored data is damaged; pulsar-daemon repair replaces it", "of", subject, "in", what)
	}
}
