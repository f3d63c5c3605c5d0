package engine

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// DescribeTxn says what a transaction has done in each of its topics.
func (e *Engine) DescribeTxn(id api.TxnID, record records.Txn) (api.TxnMetadata, error) {
	m := api.TxnMetadata{
		ID:            id,
		Status:        txn.Status(record.Outcome),
		OpenedAt:      record.OpenedAt,
		TimeoutMillis: record.TimeoutMillis,
		Owner:         record.Owner,
		Produced:      map[string]api.TxnInBuffer{},
		Acked:         map[string]map[string]api.TxnInPendingAck{},
	}
	for _, part := range record.Participants {
		name, err := names.ParseTopic(part.Topic)
		if err != nil {
			return m, err
		}
		if part.Subscription == "" {
			m.Produced[part.Topic], err = OnStored(e, name, func(t *topic.Topic) (api.TxnInBuffer, error) {
				return t.TxnStats().InBuffer(id), nil
			})
		} else {
			if m.Acked[part.Topic] == nil {
				m.Acked[part.Topic] = map[string]api.TxnInPendingAck{}
			}
			m.Acked[part.Topic][part.Subscription], err = OnStored(
				e,
				name,
				func(t *topic.Topic) (api.TxnInPendingAck, error) {
					return t.TxnStats().InPendingAck(part.Subscription, id)
				},
			)
		}
		if err != nil && api.StatusOf(err) == 0 { // A participant that does not exist has no part in it.
			return m, err
		}
	}
	return m, nil
}
