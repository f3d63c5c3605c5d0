package web

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file has the routes that read stored messages.
// Each needs one partition, and Pulsar words each refusal differently.

func (s *Server) mountMessages() {
	s.onTopic("GET "+subscriptionPath+"/position/{position}", auth.PeekMessages, s.peek)
	s.onTopic("GET /examinemessage", auth.PeekMessages, s.examine)
	s.onTopic("GET /ledger/{ledger}/entry/{entry}", auth.PeekMessages, s.entryByID)
	s.onTopic("GET /messageid/{time}", auth.PeekMessages, s.idAtTime)
	s.onTopic("GET /lastMessageId", auth.PeekMessages, func(_ *request, name names.Topic) (any, error) {
		return engine.OnStored(s.Engine, name, func(t *topic.Topic) (any, error) { return t.Messages().LastID() })
	})
	s.onTopic("PUT /backlogSize", auth.GetBacklogSize, s.fromID(
		"calculate backlog size is not allowed for partitioned-topic",
		func(_ *request, m topic.Messages, id api.MessageID) (any, error) { return m.SizeFrom(id) }))
	s.onTopic("POST "+subscriptionPath+"/analyzeBacklog", auth.Consume, s.fromID(
		"Analyze backlog on a partitioned topic is not allowed, please try do it on specific topic partition",
		func(r *request, m topic.Messages, id api.MessageID) (any, error) {
			return m.AnalyzeBacklog(r.subscription(), id)
		}))
}

func (s *Server) peek(r *request, name names.Topic) (any, error) {
	position, err := r.intParam("position")
	if err != nil {
		return nil, err
	}
	find := func(m topic.Messages) (topic.Entry, error) { return m.Peek(r.subscription(), position) }
	return s.showing("Peek messages on a partitioned topic is not allowed", find)(r, name)
}

func (s *Server) examine(r *request, name names.Topic) (any, error) {
	given := r.query("messagePosition")
	position, err := strconv.ParseInt(cmp.Or(given, "1"), 10, 64)
	if err != nil {
		return nil, api.Refuse(http.StatusBadRequest, "The messagePosition is not a whole number: %q", given)
	}
	const ifPartitioned = "Examine messages on a partitioned topic is not allowed, " +
		"please try examine message on specific topic partition"
	fromStart := r.query("initialPosition") == "earliest"
	find := func(m topic.Messages) (topic.Entry, error) { return m.Examine(fromStart, position) }
	return s.showing(ifPartitioned, find)(r, name)
}

func (s *Server) entryByID(r *request, name names.Topic) (any, error) {
	ledger, ledgerErr := r.intParam("ledger")
	entry, entryErr := r.intParam("entry")
	if err := cmp.Or(ledgerErr, entryErr); err != nil {
		return nil, err
	}
	find := func(m topic.Messages) (topic.Entry, error) {
		return m.ByID(api.MessageID{Ledger: ledger, Entry: entry})
	}
	return s.showing("GetMessageById is not allowed on partitioned-topic", find)(r, name)
}

func (s *Server) idAtTime(r *request, name names.Topic) (any, error) {
	millis, err := r.intParam("time")
	if err != nil {
		return nil, err
	}
	const ifPartitioned = "Get message ID by timestamp on a partitioned topic is not allowed, " +
		"please try do it on specific topic partition"
	find := func(_ *request, t *topic.Topic) (any, error) { return t.Messages().IDAt(millis) }
	return s.onePartition(ifPartitioned, find)(r, name)
}

// fromID starts at the id in the body, or else at the earliest.
func (s *Server) fromID(
	ifPartitioned string,
	read func(*request, topic.Messages, api.MessageID) (any, error),
) topicHandler {
	return func(r *request, name names.Topic) (any, error) {
		id := api.Earliest()
		if _, err := r.decodeOptional(&id); err != nil {
			return nil, err
		}
		work := func(r *request, t *topic.Topic) (any, error) { return read(r, t.Messages(), id) }
		return s.onePartition(ifPartitioned, work)(r, name)
	}
}

// showing answers with an entry's payload, uncompressed, and its metadata in headers.
func (s *Server) showing(ifPartitioned string, find func(topic.Messages) (topic.Entry, error)) topicHandler {
	return s.onePartition(ifPartitioned, func(r *request, t *topic.Topic) (any, error) {
		entry, err := find(t.Messages())
		if err != nil {
			return nil, err
		}
		payload := entry.Payload
		if !entry.IsOpaque() {
			payload, err = entry.Uncompressed()
		}
		if err != nil {
			return nil, api.Invalid("The message %s cannot be shown: %v", entry.ID, err)
		}
		isAborted, isUncommitted := t.Messages().Visibility(entry)
		h := messageHeaders(r.response.Header())
		h.add("txn-uncommitted", isUncommitted)
		if entry.Txn() != nil {
			h.add("txn-aborted", isAborted)
		}
		return text(payload), describe(h, entry)
	})
}
