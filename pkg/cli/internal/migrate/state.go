package migrate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// compaction is the subscription by which a topic keeps what compaction has not yet covered.
const compaction = "__compaction"

// state is what the admin API says of a topic or a partition.
type state struct {
	exists bool
	stats
	internals
	// end is the id of its last entry.
	end api.MessageID
	// cursors has its users' durable subscriptions.
	cursors map[string]api.Cursor
}

type stats struct {
	Subscriptions   map[string]struct{ IsDurable *bool }
	Replication     map[string]struct{}
	OngoingTxnCount int64
}

type internals struct {
	PendingAddEntriesCount    int64
	LastConfirmedEntry, State string
	Ledgers                   []api.LedgerStats
	CompactedLedger           api.LedgerStats
	Cursors                   map[string]cursorStats
}

type cursorStats struct{ MarkDeletePosition, IndividuallyDeletedMessages string }

func (s state) hasView() bool { return s.CompactedLedger.Entries > 0 }

func (s state) isCompacted() bool {
	_, ok := s.Cursors[compaction]
	return ok
}

func (s state) isTerminated() bool { return s.State == "Terminated" }

func (s state) subscriptions() []string { return slices.Sorted(maps.Keys(s.cursors)) }

// entriesAfter counts markers too, and those of the compacted view if the log has no more.
func (s state) entriesAfter(id api.MessageID) (count int64) {
	for _, ledger := range s.Ledgers {
		if ledger.ID == s.end.Ledger { // An open one has no figures.
			ledger.Entries = s.end.Entry + 1
		}
		if ledger.ID > id.Ledger {
			count += ledger.Entries
		} else if ledger.ID == id.Ledger {
			count += max(ledger.Entries-id.Entry-1, 0)
		}
	}
	if id == api.Earliest() {
		return max(count, s.CompactedLedger.Entries)
	}
	return count
}

func (s *side) stats(ctx context.Context, topic names.Topic) (found stats, exists bool, err error) {
	found, err = rest.Get[stats](
		ctx,
		s.Admin,
		rest.TopicPath(topic)+"/stats?subscriptionBacklogSize=false&excludePublishers=true&excludeConsumers=true",
	)
	if api.StatusOf(err) == http.StatusNotFound {
		return found, false, nil
	}
	return found, err == nil, s.explain(err)
}

func (s *side) state(ctx context.Context, topic names.Topic) (found state, err error) {
	found.stats, found.exists, err = s.stats(ctx, topic)
	if !found.exists {
		return found, err
	}
	found.internals, err = rest.Get[internals](ctx, s.Admin, rest.TopicPath(topic)+"/internalStats")
	if err != nil {
		return found, s.explain(err)
	}
	found.end, err = api.ParseMessageID(found.LastConfirmedEntry)
	if err != nil {
		return found, s.explain(err)
	}
	var durable []string
	for name, subscription := range found.Subscriptions {
		if (subscription.IsDurable == nil || *subscription.IsDurable) && !rest.IsSystemSubscription(name) {
			durable = append(durable, name)
		}
	}
	found.cursors, err = cursorsOf(durable, found.Cursors)
	return found, s.explain(err)
}

// cursorsOf finds each subscription's. Apache's broker lists them under their names as a URL would have them,
// and ours does not.
func cursorsOf(subscriptions []string, listed map[string]cursorStats) (cursors map[string]api.Cursor, err error) {
	decoded := map[string]cursorStats{}
	for key, found := range listed {
		if name, err := url.QueryUnescape(key); err == nil && !strings.Contains(key, " ") {
			decoded[name] = found
		}
	}
	if !slices.ContainsFunc(subscriptions, func(name string) bool { return decoded[name].MarkDeletePosition == "" }) {
		listed = decoded
	}
	cursors = map[string]api.Cursor{}
	for _, name := range subscriptions {
		cursors[name], err = api.ParseCursor(listed[name].MarkDeletePosition, listed[name].IndividuallyDeletedMessages)
		if err != nil {
			return nil, fmt.Errorf("the position of the subscription %q: %w", name, err)
		}
	}
	return cursors, nil
}
