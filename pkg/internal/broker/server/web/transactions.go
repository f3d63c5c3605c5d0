package web

import (
	"cmp"
	"maps"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountTransactions() {
	const txn, topic = "/{most}/{least}", "/{tenant}/{namespace}/{topic}"
	e := s.Engine
	s.onTransactions("GET /coordinators", auth.Authenticated, s.coordinators)
	s.onTransactions("GET /coordinatorStats", auth.Authenticated, s.coordinatorStats)
	s.onTransactions("GET /slowTransactions/{timeout}", auth.Authenticated, s.slowTransactions)
	s.onTransactions("GET /transactionMetadata"+txn, auth.Authenticated, func(r *request) (any, error) {
		return withTxn(func(id api.TxnID) (any, error) {
			metadata, err := e.Transaction(id)
			return s.shownTo(r.client, metadata), err
		})(r)
	})
	s.onTransactions("POST /abortTransaction"+txn, auth.SuperUser, withTxn(func(id api.TxnID) (any, error) { return nil, e.AbortTxn(id) }))
	s.onTransactions("POST /transactionCoordinator/replicas", auth.SuperUser, func(r *request) (any, error) {
		var count int32
		if err := r.decode(&count); err != nil {
			return nil, err
		}
		return nil, e.ScaleCoordinators(count)
	})
	for route, handle := range map[string]topicHandler{
		"GET /transactionBufferStats" + topic: func(r *request, topic names.Topic) (any, error) {
			return e.TxnBufferStats(topic, r.flag("lowWaterMarks"))
		},
		"GET /pendingAckStats" + topic + "/{subscription}": func(r *request, topic names.Topic) (any, error) {
			return e.PendingAckStats(topic, r.subscription(), r.flag("lowWaterMarks"))
		},
		"GET /transactionInBufferStats" + topic + txn: func(r *request, topic names.Topic) (any, error) {
			return withTxn(func(id api.TxnID) (any, error) { return e.TxnInBuffer(topic, id) })(r)
		},
		"GET /transactionInPendingAckStats" + topic + "/{subscription}" + txn: func(r *request, topic names.Topic) (any, error) {
			return withTxn(func(id api.TxnID) (any, error) { return e.TxnInPendingAck(topic, r.subscription(), id) })(r)
		},
		"GET /positionStatsInPendingAck" + topic + "/{subscription}/{ledger}/{entry}": s.positionInPendingAck,
	} {
		s.onTransactions(route, auth.GetStats, withTopic(names.Persistent, handle))
	}
	for _, route := range []string{"/coordinatorInternalStats/{coordinator}", "/transactionBufferInternalStats" + topic, "/pendingAckInternalStats" + topic + "/{subscription}"} {
		s.onTransactions("GET "+route, auth.SuperUser, func(*request) (any, error) {
			return nil, api.NotAllowed("The bundled broker keeps the state of transactions with its metadata, so there are no ledgers to describe")
		})
	}
}

func transactionsOff() error {
	return api.Refuse(http.StatusServiceUnavailable, "This Broker is not configured with transactionCoordinatorEnabled=true.")
}

// onTransactions mounts nothing while they are off, and refuseMissingFeature answers then.
func (s *Server) onTransactions(route string, rule auth.Rule, handle handler) {
	if s.Engine.Settings().Transactions {
		s.mount(route, rule, handle, "/admin/v3/transactions")
	}
}

func withTxn(handle func(api.TxnID) (any, error)) handler {
	return func(r *request) (any, error) {
		coordinator, mostErr := r.intParam("most")
		number, leastErr := r.intParam("least")
		if err := cmp.Or(mostErr, leastErr); err != nil {
			return nil, err
		}
		return handle(api.TxnID{Coordinator: coordinator, Number: number})
	}
}

func (s *Server) coordinators(*request) (any, error) {
	count, err := s.Engine.CoordinatorCount()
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
		stats, err := s.Engine.CoordinatorStats(only)
		return stats.CoordinatorStats, err
	}
	count, err := s.Engine.CoordinatorCount()
	all := map[int64]api.CoordinatorStats{}
	for id := range int64(count) {
		stats, failure := s.Engine.CoordinatorStats(id)
		all[id], err = stats.CoordinatorStats, cmp.Or(err, failure)
	}
	return all, err
}

func (s *Server) slowTransactions(r *request) (any, error) {
	limit, err := r.intParam("timeout")
	only, failure := r.optionalIndex("coordinatorId")
	if err = cmp.Or(err, failure); err == nil && only >= 0 {
		_, err = s.Engine.CoordinatorStats(only)
	}
	if err != nil {
		return nil, err
	}
	all, err := s.Engine.Transactions(func(id api.TxnID, age int64) bool { return age >= limit && (only < 0 || id.Coordinator == only) })
	for id, metadata := range all {
		all[id] = s.shownTo(r.client, metadata)
	}
	return all, err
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

func (s *Server) positionInPendingAck(r *request, topic names.Topic) (any, error) {
	ledger, ledgerErr := r.intParam("ledger")
	entry, entryErr := r.intParam("entry")
	index, indexErr := r.optionalIndex("batchIndex")
	if err := cmp.Or(ledgerErr, entryErr, indexErr); err != nil {
		return nil, err
	}
	return s.Engine.PositionInPendingAck(topic, r.subscription(), api.MessageID{Ledger: ledger, Entry: entry}, int(index))
}
