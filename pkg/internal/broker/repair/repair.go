// Package repair tells storage.Verify and storage.Repair what the records of the metadata mean, and what is safe to put
// in the place of one that is lost. It works on a directory that no broker has open.
package repair

import (
	"errors"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// steward implements storage.Steward.
type steward struct{ settings *settings.Broker }

// Steward returns what storage.Verify and storage.Repair need to know of the records.
func Steward(s *settings.Broker) storage.Steward { return steward{s} }

// Claims goes by the cursors too, so that the id of an entry that was acknowledged is never given to another.
func (steward) Claims(tx *storage.Tx) (map[storage.StreamID]storage.Claim, error) {
	topics, err := records.Topics.All(tx, "")
	if err != nil {
		return nil, err
	}
	claims := map[storage.StreamID]storage.Claim{}
	for key, record := range topics {
		name, err := records.ParseTopicKey(key)
		if err != nil {
			return nil, err
		}
		end, err := claimedEnd(tx, record)
		if err != nil {
			return nil, err
		}
		claims[record.Stream] = storage.Claim{Owner: name.String(), End: end}
		claims[record.View] = storage.Claim{Owner: records.ViewOwner + name.String()}
		claims[record.Draft] = claims[record.View]
	}
	delete(claims, 0)
	return claims, nil
}

// claimedEnd is the end of the entries that a topic's records refer to.
func claimedEnd(tx *storage.Tx, record records.Topic) (storage.Seq, error) {
	key := records.StreamKey(record.Stream)
	subs, subsErr := records.LoadSubscriptions(tx, record.Stream)
	marks, _, marksErr := records.Deduplication.Get(tx, key)
	buffer, _, bufferErr := records.TxnBuffers.Get(tx, key)
	end := max(record.Horizon, marks.Upto, buffer.Upto)
	for _, s := range subs {
		end = max(end, s.Cursor.Reach())
	}
	return end, errors.Join(subsErr, marksErr, bufferErr)
}

// StandIn is a marker, which consumers are never sent. It has the publish time of the entry before it,
// so searches by time still work.
func (steward) StandIn(owner string, before []byte, millis int64) ([]byte, error) {
	isView := strings.HasPrefix(owner, records.ViewOwner)
	var original subscription.Entry
	if isView && before != nil {
		original = records.OriginalOf(before)
		original.Seq++
		original.ID.Entry++
		before = before[records.ViewHeadSize:]
	}
	metadata := &pb.MessageMetadata{
		ProducerName: new(standInProducer),
		SequenceId:   new(uint64(0)),
		PublishTime:  new(uint64(millis)),
		MarkerType:   new(int32(0)),
	}
	if earlier, err := wire.ParseEntry(before); err == nil {
		metadata.PublishTime = earlier.Metadata.PublishTime
	}
	var err error
	original.Entry, err = wire.NewEntry(metadata, nil)
	if isView {
		return records.EncodeForView(original), err
	}
	return original.Bytes, err
}

const standInProducer = "pulsarkit.lost-entry"
