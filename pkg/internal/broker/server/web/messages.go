package web

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountMessages() {
	s.onTopic("GET /subscription/{subscription}/position/{position}", auth.PeekMessages, s.showing(func(r *request, topic names.Topic) (engine.Entry, error) {
		position, err := r.intParam("position")
		if err != nil {
			return engine.Entry{}, err
		}
		return s.Engine.Peek(topic, r.subscription(), position)
	}))
	s.onTopic("GET /examinemessage", auth.PeekMessages, s.showing(func(r *request, topic names.Topic) (engine.Entry, error) {
		position, err := strconv.ParseInt(cmp.Or(r.query("messagePosition"), "1"), 10, 64)
		if err != nil {
			return engine.Entry{}, api.Refuse(http.StatusBadRequest, "The messagePosition is not a whole number: %q", r.query("messagePosition"))
		}
		return s.Engine.Examine(topic, r.query("initialPosition") == "earliest", position)
	}))
	s.onTopic("GET /ledger/{ledger}/entry/{entry}", auth.PeekMessages, s.showing(func(r *request, topic names.Topic) (engine.Entry, error) {
		ledger, ledgerErr := r.intParam("ledger")
		entry, entryErr := r.intParam("entry")
		if err := cmp.Or(ledgerErr, entryErr); err != nil {
			return engine.Entry{}, err
		}
		return s.Engine.EntryByID(topic, api.MessageID{Ledger: ledger, Entry: entry})
	}))
	s.onTopic("GET /messageid/{time}", auth.PeekMessages, func(r *request, topic names.Topic) (any, error) {
		millis, err := r.intParam("time")
		if err != nil {
			return nil, err
		}
		return s.Engine.IDAt(topic, millis)
	})
	s.onTopic("GET /lastMessageId", auth.PeekMessages, about(s.Engine.LastID))
	s.onTopic("PUT /backlogSize", auth.GetBacklogSize, fromID(func(_ *request, topic names.Topic, id api.MessageID) (any, error) {
		return s.Engine.BacklogSize(topic, id)
	}))
	s.onTopic("POST /subscription/{subscription}/analyzeBacklog", auth.Consume, fromID(func(r *request, topic names.Topic, id api.MessageID) (any, error) {
		return s.Engine.AnalyzeBacklog(topic, r.subscription(), id)
	}))
}

// fromID starts at the id in the body, or else at the earliest.
func fromID(handle func(*request, names.Topic, api.MessageID) (any, error)) topicHandler {
	return func(r *request, topic names.Topic) (any, error) {
		id := api.Earliest()
		if _, err := r.decodeOptional(&id); err != nil {
			return nil, err
		}
		return handle(r, topic, id)
	}
}

// showing answers with an entry's payload, uncompressed, and its metadata in headers.
func (s *Server) showing(find func(*request, names.Topic) (engine.Entry, error)) topicHandler {
	return func(r *request, topic names.Topic) (any, error) {
		entry, err := find(r, topic)
		if err != nil {
			return nil, err
		}
		payload := entry.Payload
		if !entry.IsOpaque() {
			if payload, err = entry.Uncompressed(); err != nil {
				return nil, api.Invalid("The message %s cannot be shown: %v", entry.ID, err)
			}
		}
		isAborted, isUncommitted, err := s.Engine.Visibility(topic, entry)
		h := messageHeaders(r.response.Header())
		h.add("txn-uncommitted", isUncommitted)
		if entry.Txn() != nil {
			h.add("txn-aborted", isAborted)
		}
		return text(payload), errors.Join(err, describe(h, entry))
	}
}
