package topic

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// noLedger stands where Pulsar names a BookKeeper ledger that the bundled broker has no use for, such as a cursor's.
const noLedger = -1

// InternalStats describes the topic's ledgers and cursors.
func (r Report) InternalStats() api.InternalStats {
	t := r.t
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := api.InternalStats{EntriesAdded: t.meters.in.entries, Cursors: map[string]api.CursorStats{}}
	if !t.IsPersistent() {
		for name := range t.subs.byName {
			stats.Cursors[name] = api.CursorStats{}
		}
		return stats
	}
	t.log.describeLedgers(&stats)
	stats.State = "LedgerOpened"
	if t.record.Terminated {
		stats.State = "Terminated"
	}
	for name, s := range t.subs.byName {
		cursor := s.cursorStatsLocked()
		stats.Cursors[name] = cursor
		if cursor.WaitingReadOp {
			stats.WaitingCursors++
		}
	}
	return stats
}

func (l *Log) describeLedgers(stats *api.InternalStats) {
	ledgers := l.stream.Ledgers()
	open := ledgers[len(ledgers)-1]
	stats.Entries = open.End() - ledgers[0].First
	stats.TotalSize = open.BytesBefore + open.Bytes - ledgers[0].BytesBefore
	stats.CurrentLedgerEntries = open.Entries
	stats.CurrentLedgerSize = open.Bytes
	stats.PendingAddEntries = l.stream.Pending()
	stats.LastLedgerCreated = api.FormatTime(time.UnixMilli(open.CreatedAt))
	stats.LastConfirmedEntry = l.stream.ID(open.End() - 1).String()
	for _, ledger := range ledgers[:len(ledgers)-1] {
		stats.Ledgers = append(
			stats.Ledgers,
			api.LedgerStats{ID: ledger.ID, Entries: ledger.Entries, Size: ledger.Bytes},
		)
	}
	// Pulsar gives the open one's figures only above.
	stats.Ledgers = append(stats.Ledgers, api.LedgerStats{ID: open.ID})
	stats.SchemaLedgers = []api.LedgerStats{}
	stats.CompactedLedger = &api.LedgerStats{ID: noLedger, Entries: -1, Size: -1}
	if view := l.view.Load(); view != nil {
		entries := view.stream.End()
		size := view.stream.TotalBytes() - entries*records.ViewHeadSize
		stats.CompactedLedger = &api.LedgerStats{ID: view.stream.Ledgers()[0].ID, Entries: entries, Size: size}
	}
}

func (s *Subscription) cursorStatsLocked() api.CursorStats {
	t := s.t
	stream := t.log.stream
	cursor := s.core.Cursor()
	var ranges []string
	for acked := range cursor.Ranges() {
		ranges = append(ranges, fmt.Sprintf("(%s..%s]", stream.ID(acked[0]-1), stream.ID(acked[1])))
	}
	isWaiting := len(s.consumers) > 0 && s.core.Next() >= t.log.End()
	return api.CursorStats{
		MarkDeletePosition:        stream.ID(cursor.Start() - 1).String(),
		ReadPosition:              stream.ID(s.core.Next()).String(),
		WaitingReadOp:             isWaiting,
		MessagesConsumed:          t.meters.in.entries - s.backlogLocked(),
		CursorLedger:              noLedger,
		CursorLedgerLastEntry:     noLedger,
		IndividuallyDeleted:       "[" + strings.Join(ranges, ",") + "]",
		LastLedgerSwitch:          api.FormatTime(time.UnixMilli(t.times.loaded)),
		State:                     "NoLedger",
		Active:                    len(s.consumers) > 0,
		EntriesSinceFirstNotAcked: s.core.Next() - cursor.Start() + 1,
		Ranges:                    len(ranges),
		HavePendingRead:           isWaiting || s.pump.isRunning,
	}
}

// InternalInfo describes what is stored about a persistent topic.
func (r Report) InternalInfo() api.LedgerInfo {
	t := r.t
	stream := t.log.stream
	t.mu.Lock()
	defer t.mu.Unlock()
	info := api.LedgerInfo{Cursors: map[string]api.CursorInfo{}, Properties: t.record.Properties}
	for _, ledger := range stream.Ledgers() {
		stored := api.StoredLedger{ID: ledger.ID}
		if ledger.ClosedAt != 0 {
			stored.Entries = &ledger.Entries
			stored.Size = &ledger.Bytes
			stored.Timestamp = &ledger.ClosedAt
		}
		info.Ledgers = append(info.Ledgers, stored)
	}
	if t.record.Terminated {
		info.TerminatedPosition = new(stream.ID(stream.End() - 1))
	}
	for name, s := range t.subs.byName {
		if !s.isDurable {
			continue
		}
		cursor := api.CursorInfo{Ledger: noLedger, MarkDelete: stream.ID(s.core.Cursor().Start() - 1)}
		for acked := range s.core.Cursor().Ranges() {
			cursor.Deleted = append(cursor.Deleted, api.IDRange{From: stream.ID(acked[0] - 1), To: stream.ID(acked[1])})
		}
		info.Cursors[name] = cursor
	}
	return info
}
