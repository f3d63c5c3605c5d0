package web

import (
	"cmp"
	"maps"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountTransactions() {
	const txnPath = "/{most}/{least}"
	const topicPath = "/{tenant}/{namespace}/{topic}"
	s.onTransactions("GET /coordinators", auth.Authenticated, s.coordinators)
	s.onTransactions("GET /coordinatorStats", auth.Authenticated, s.coordinatorStats)
	s.onTransactions("GET /slowTransactions/{timeout}", auth.Authenticated, s.slowTransactions)
	s.onTransactions("GET /transactionMetadata"+txnPath, auth.Authenticated, s.transactionMetadata)
	s.onTransactions("POST /abortTransaction"+txnPath, auth.SuperUser, func(r *request) (any, error) {
		id, err := r.txnID()
		if err != nil {
			return nil, err
		}
		return nil, s.Engine.Txns.Abort(id)
	})
	s.onTransactions("POST /transactionCoordinator/replicas", auth.SuperUser, s.scaleCoordinators)
	s.mount("PUT", auth.SuperUser, func(r *request) (any, error) {
		_, err := s.scaleCoordinators(r)
		if api.StatusOf(err) == http.StatusNotAcceptable {
			err = nil
		}
		return nil, err
	}, api.CoordinatorsPath)
	for route, describe := range map[string]func(*request, topic.TxnStats) (any, error){
		"/transactionBufferStats" + topicPath:                                         s.bufferStats,
		"/pendingAckStats" + topicPath + "/{subscription}":                            s.pendingAckStats,
		"/transactionInBufferStats" + topicPath + txnPath:                             txnInBuffer,
		"/transactionInPendingAckStats" + topicPath + "/{subscription}" + txnPath:     txnInPendingAck,
		"/positionStatsInPendingAck" + topicPath + "/{subscription}/{ledger}/{entry}": positionInPendingAck,
	} {
		s.onTransactions(
			"GET "+route,
			auth.GetStats,
			withTopic(names.Persistent, func(r *request, name names.Topic) (any, error) {
				return engine.OnStored(
					s.Engine,
					name,
					func(t *topic.Topic) (any, error) { return describe(r, t.TxnStats()) },
				)
			}),
		)
	}
	for _, route := range []string{
		"/coordinatorInternalStats/{coordinator}",
		"/transactionBufferInternalStats" + topicPath,
		"/pendingAckInternalStats" + topicPath + "/{subscription}",
	} {
		s.onTransactions("GET "+route, auth.SuperUser, func(*request) (any, error) {
			return nil, api.NotAllowed(
				"The bundled broker keeps the state of transactions with its metadata, so there are no ledgers to describe",
			)
		})
	}
}

func (s *Server) scaleCoordinators(r *request) (any, error) {
	var count int32
	if err := r.decode(&count); err != nil {
		return nil, err
	}
	return nil, s.Engine.Catalog.ScaleCoordinators(count)
}

func transactionsOff() error {
	return api.Refuse(http.StatusServiceUnavailable,
		"This Broker is not configured with transactionCoordinatorEnabled=true.")
}

// onTransactions mounts nothing while they are off, and refuseMissingFeature answers then.
func (s *Server) onTransactions(route string, rule auth.Rule, handle handler) {
	if s.Engine.Settings().Transactions {
		s.mount(route, rule, handle, "/admin/v3/transactions")
	}
}

func (r *request) txnID() (api.TxnID, error) {
	coordinator, mostErr := r.intParam("most")
	number, leastErr := r.intParam("least")
	return api.TxnID{Coordinator: coordinator, Number: number}, cmp.Or(mostErr, leastErr)
}

func (s *Server) transactionMetadata(r *request) (any, error) {
	id, err := r.txnID()
	if err != nil {
		return nil, err
	}
	record, err := s.Engine.Txns.Get(id)
	if err != nil {
		return nil, err
	}
	metadata, err := s.Engine.DescribeTxn(id, record)
	return s.shownTo(r.client, metadata), err
}

func (s *Server) coordinators(*request) (any, error) {
	count, err := s.Engine.Catalog.CoordinatorCount()
	list := make([]api.Coordinator, count)
	for id := range list {
		list[id] = api.Coordinator{ID: id, BrokerURL: cmp.Or(s.Addresses.BrokerURL, s.Addresses.BrokerURLTLS)}
	}
	return list, err
}

func (s *Server) coordinatorStats(r *request) (any, error) {
	only, err := r.optionalIndex("coordinatorId")
	if err != nil {
		return nil, err
	} else if only >= 0 {
		stats, err := s.Engine.Txns.Stats(only)
		return stats.CoordinatorStats, err
	}
	count, err := s.Engine.Catalog.CoordinatorCount()
	all := map[int64]api.CoordinatorStats{}
	for id := range int64(count) {
		stats, failure := s.Engine.Txns.Stats(id)
		all[id] = stats.CoordinatorStats
		err = cmp.Or(err, failure)
	}
	return all, err
}

func (s *Server) slowTransactions(r *request) (any, error) {
	limit, err := r.intParam("timeout")
	only, failure := r.optionalIndex("coordinatorId")
	if err = cmp.Or(err, failure); err == nil && only >= 0 {
		_, err = s.Engine.Txns.Stats(only)
	}
	if err != nil {
		return nil, err
	}
	isSlow := func(id api.TxnID, age int64) bool { return age >= limit && (only < 0 || id.Coordinator == only) }
	all := map[api.TxnID]api.TxnMetadata{}
	for id, record := range s.Engine.Txns.Ongoing(isSlow) {
		metadata, err := s.Engine.DescribeTxn(id, record)
		if err != nil {
			return nil, err
		}
		all[id] = s.shownTo(r.client, metadata)
	}
	return all, nil
}

// shownTo leaves out the topics and the owner that are another tenant's business. Pulsar shows them to any role.
func (s *Server) shownTo(who auth.Identity, txn api.TxnMetadata) api.TxnMetadata {
	if who.Role == txn.Owner || s.Guard.Check(who, auth.SuperUser, auth.Resource{}) == nil {
		return txn
	}
	isHidden := func(name string) bool {
		topic, err := names.ParseTopic(name)
		return err != nil || s.Guard.Check(who, auth.GetStats, auth.OnTopic(topic, "")) != nil
	}
	maps.DeleteFunc(txn.Produced, func(name string, _ api.TxnInBuffer) bool { return isHidden(name) })
	maps.DeleteFunc(txn.Acked, func(name string, _ map[string]api.TxnInPendingAck) bool { return isHidden(name) })
	txn.Owner = ""
	return txn
}

func (s *Server) lowWaterMarks(r *request) map[int64]int64 {
	if !r.flag("lowWaterMarks") {
		return nil
	}
	return s.Engine.Txns.LowWaterMarks()
}

func (s *Server) bufferStats(r *request, txns topic.TxnStats) (any, error) {
	stats := txns.Buffer()
	stats.LowWaterMarks = s.lowWaterMarks(r)
	return stats, nil
}

func (s *Server) pendingAckStats(r *request, txns topic.TxnStats) (any, error) {
	stats, err := txns.PendingAcks(r.subscription())
	stats.LowWaterMarks = s.lowWaterMarks(r)
	return stats, err
}

func txnInBuffer(r *request, txns topic.TxnStats) (any, error) {
	id, err := r.txnID()
	return txns.InBuffer(id), err
}

func txnInPendingAck(r *request, txns topic.TxnStats) (any, error) {
	id, err := r.txnID()
	if err != nil {
		return nil, err
	}
	return txns.InPendingAck(r.subscription(), id)
}

func positionInPendingAck(r *request, txns topic.TxnStats) (any, error) {
	ledger, ledgerErr := r.intParam("ledger")
	entry, entryErr := r.intParam("entry")
	index, indexErr := r.optionalIndex("batchIndex")
	if err := cmp.Or(ledgerErr, entryErr, indexErr); err != nil {
		return nil, err
	}
	return txns.Position(r.subscription(), api.MessageID{Ledger: ledger, Entry: entry}, int(index))
}
