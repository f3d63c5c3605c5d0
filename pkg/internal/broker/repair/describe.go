package repair

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// describe names a record for a user.
func describe(key storage.Key, ownerOf func(storage.StreamID) string) (subject, what string) {
	switch key.Table {
	case string(records.Deduplication), string(records.Subscriptions), string(records.CursorChanges),
		string(records.TxnBuffers), string(records.AbortedTxns):
		stream, rest := records.CutStreamKey(key.Name)
		return ownerOf(stream), describePart(key.Table, rest)
	case string(records.GrantChanges):
		_, topic, _ := strings.Cut(key.Name, records.Separator)
		return topic, "the record of its grants"
	case string(records.Txns):
		return "transaction " + key.Name, "its record"
	case string(records.Coordinators):
		return "transaction coordinator " + key.Name, "its counter"
	case string(records.Functions), string(records.FunctionCodePieces), string(records.FunctionState):
		name, rest, _ := strings.Cut(key.Name, records.Separator)
		return "function " + name, describeFunctionPart(key.Table, rest)
	case "":
		return "meta.db", "its structure or its index"
	}
	if name, err := records.ParseTopicKey(key.Name); err == nil {
		return name.String(), "its record in " + key.Table
	}
	return strings.ReplaceAll(key.Name, records.Separator, "/"), "its record in " + key.Table
}

// describePart names a record about a topic's entries.
func describePart(table, name string) string {
	switch table {
	case string(records.Deduplication):
		return "the record of its producers' sequence ids"
	case string(records.Subscriptions):
		return "the cursor of subscription " + strconv.Quote(name)
	case string(records.CursorChanges):
		return "a record of recent acknowledgements"
	case string(records.TxnBuffers):
		return "the record of its open transactions"
	default:
		return "the record of the aborted transaction " + name
	}
}

func describeFunctionPart(table, rest string) string {
	switch table {
	case string(records.Functions):
		return "its config"
	case string(records.FunctionCodePieces):
		return "a piece of its code"
	default:
		return "the state " + strconv.Quote(rest)
	}
}

// LogDamage logs what opening the store has found.
func LogDamage(store *storage.Store, logger *slog.Logger) {
	ownerOf := func(id storage.StreamID) string {
		stream, err := store.Stream(id)
		if err != nil {
			return fmt.Sprint("stream ", id)
		}
		defer stream.Close()
		return stream.Owner()
	}
	mended, damaged := store.FoundAtOpen()
	for _, key := range mended {
		subject, what := describe(key, ownerOf)
		logger.Warn("a flipped bit in the metadata was put right; check the disk", "of", subject, "in", what)
	}
	for _, key := range damaged {
		subject, what := describe(key, ownerOf)
		logger.Error("stored data is damaged; pulsar-daemon repair replaces it", "of", subject, "in", what)
	}
}
