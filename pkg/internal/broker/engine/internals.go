package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// noLedger stands where Pulsar names a BookKeeper ledger that the bundled broker has no use for, such as a cursor's.
const noLedger = -1

// InternalStats describes a topic's ledgers and cursors.
func (e *Engine) InternalStats(name names.Topic) (api.InternalStats, error) {
	return withTopic(e, name, func(t *topic) (api.InternalStats, error) { return t.internalStats(), nil })
}

// PartitionedInternalStats is InternalStats for each partition.
func (e *Engine) PartitionedInternalStats(name names.Topic) (api.PartitionedInternalStats, error) {
	stats := api.PartitionedInternalStats{Partitions: map[string]api.InternalStats{}}
	var err error
	stats.Metadata, err = e.eachPartition(name, func(t *topic) error {
		stats.Partitions[t.name.String()] = t.internalStats()
		return nil
	})
	return stats, err
}

func (t *topic) internalStats() api.InternalStats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := api.InternalStats{EntriesAdded: t.meters.in.entries, Cursors: map[string]api.CursorStats{}}
	if t.stream == nil {
		for name := range t.subscriptions {
			stats.Cursors[name] = api.CursorStats{}
		}
		return stats
	}
	ledgers := t.stream.Ledgers()
	open := ledgers[len(ledgers)-1]
	stats.Entries, stats.TotalSize = open.End()-ledgers[0].First, open.BytesBefore+open.Bytes-ledgers[0].BytesBefore
	stats.CurrentLedgerEntries, stats.CurrentLedgerSize = open.Entries, open.Bytes
	stats.PendingAddEntries = t.stream.Pending()
	stats.LastLedgerCreated, stats.LastConfirmedEntry = formatTime(time.UnixMilli(open.CreatedAt)), t.stream.ID(open.End()-1).String()
	stats.State = "LedgerOpened"
	if t.record.Terminated {
		stats.State = "Terminated"
	}
	for _, ledger := range ledgers[:len(ledgers)-1] {
		stats.Ledgers = append(stats.Ledgers, api.LedgerStats{ID: ledger.ID, Entries: ledger.Entries, Size: ledger.Bytes})
	}
	stats.Ledgers = append(stats.Ledgers, api.LedgerStats{ID: open.ID}) // Pulsar gives the open one's figures only above.
	for name, s := range t.subscriptions {
		if stats.Cursors[name] = s.cursorStats(open.End()); stats.Cursors[name].WaitingReadOp {
			stats.WaitingCursors++
		}
	}
	stats.SchemaLedgers, stats.CompactedLedger = []api.LedgerStats{}, &api.LedgerStats{ID: noLedger, Entries: -1, Size: -1}
	if view := t.view.Load(); view != nil {
		parts := view.stream.Ledgers()
		last := parts[len(parts)-1]
		stats.CompactedLedger = &api.LedgerStats{ID: parts[0].ID, Entries: last.End(), Size: last.BytesBefore + last.Bytes - last.End()*viewHeadSize}
	}
	return stats
}

func (s *sub) cursorStats(end storage.Seq) api.CursorStats {
	stream, cursor := s.topic.stream, s.core.Cursor()
	var ranges strings.Builder
	for r := range cursor.Ranges() {
		fmt.Fprintf(&ranges, ",(%s..%s]", stream.ID(r[0]-1), stream.ID(r[1]))
	}
	isWaiting := len(s.consumers) > 0 && s.core.Next() >= end
	return api.CursorStats{
		MarkDeletePosition: stream.ID(cursor.Start() - 1).String(), ReadPosition: stream.ID(s.core.Next()).String(),
		WaitingReadOp: isWaiting, MessagesConsumed: s.topic.meters.in.entries - s.backlog(), CursorLedger: noLedger, CursorLedgerLastEntry: noLedger,
		IndividuallyDeleted: "[" + strings.TrimPrefix(ranges.String(), ",") + "]", LastLedgerSwitch: formatTime(s.topic.loadedAt), State: "NoLedger",
		Active: len(s.consumers) > 0, EntriesSinceFirstNotAcked: s.core.Next() - cursor.Start() + 1, Ranges: cursor.RangeCount(),
		HavePendingRead: isWaiting || s.pump.isRunning,
	}
}

// InternalInfo describes what is stored about a topic, or about each of its partitions.
func (e *Engine) InternalInfo(name names.Topic) (byTopic map[string]api.LedgerInfo, err error) {
	byTopic = map[string]api.LedgerInfo{}
	return byTopic, e.withPersistent(name, "Internal information", func(t *topic) error {
		byTopic[t.name.String()] = t.internalInfo()
		return nil
	})
}

func (t *topic) internalInfo() api.LedgerInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	info := api.LedgerInfo{Cursors: map[string]api.CursorInfo{}, Properties: t.record.Properties}
	for _, ledger := range t.stream.Ledgers() {
		stored := api.StoredLedger{ID: ledger.ID}
		if ledger.ClosedAt != 0 {
			stored.Entries, stored.Size, stored.Timestamp = &ledger.Entries, &ledger.Bytes, &ledger.ClosedAt
		}
		info.Ledgers = append(info.Ledgers, stored)
	}
	if t.record.Terminated {
		info.TerminatedPosition = new(t.stream.ID(t.stream.End() - 1))
	}
	for name, s := range t.subscriptions {
		if !s.isDurable {
			continue
		}
		cursor := api.CursorInfo{Ledger: noLedger, MarkDelete: t.stream.ID(s.core.Cursor().Start() - 1)}
		for r := range s.core.Cursor().Ranges() {
			cursor.Deleted = append(cursor.Deleted, api.IDRange{From: t.stream.ID(r[0] - 1), To: t.stream.ID(r[1])})
		}
		info.Cursors[name] = cursor
	}
	return info
}
