package api

// InternalStats describes a topic's ledgers and cursors.
type InternalStats struct {
	EntriesAdded         int64                  `json:"entriesAddedCounter"`
	Entries              int64                  `json:"numberOfEntries"`
	TotalSize            int64                  `json:"totalSize"`
	CurrentLedgerEntries int64                  `json:"currentLedgerEntries"`
	CurrentLedgerSize    int64                  `json:"currentLedgerSize"`
	LastLedgerCreated    string                 `json:"lastLedgerCreatedTimestamp,omitzero"`
	WaitingCursors       int                    `json:"waitingCursorsCount"`
	PendingAddEntries    int64                  `json:"pendingAddEntriesCount"`
	LastConfirmedEntry   string                 `json:"lastConfirmedEntry,omitzero"`
	State                string                 `json:"state,omitzero"`
	Ledgers              []LedgerStats          `json:"ledgers,omitzero"`
	Cursors              map[string]CursorStats `json:"cursors"`
	SchemaLedgers        []LedgerStats          `json:"schemaLedgers,omitzero"`
	CompactedLedger      *LedgerStats           `json:"compactedLedger,omitzero"`
}

// LedgerStats describes a ledger.
type LedgerStats struct {
	ID              int64 `json:"ledgerId"`
	Entries         int64 `json:"entries"`
	Size            int64 `json:"size"`
	Offloaded       bool  `json:"offloaded"`
	UnderReplicated bool  `json:"underReplicated"`
}

// CursorStats describes a subscription's cursor.
type CursorStats struct {
	MarkDeletePosition        string   `json:"markDeletePosition,omitzero"`
	ReadPosition              string   `json:"readPosition,omitzero"`
	WaitingReadOp             bool     `json:"waitingReadOp"`
	PendingReadOps            int      `json:"pendingReadOps"`
	MessagesConsumed          int64    `json:"messagesConsumedCounter"`
	CursorLedger              int64    `json:"cursorLedger"`
	CursorLedgerLastEntry     int64    `json:"cursorLedgerLastEntry"`
	IndividuallyDeleted       string   `json:"individuallyDeletedMessages,omitzero"`
	LastLedgerSwitch          string   `json:"lastLedgerSwitchTimestamp,omitzero"`
	State                     string   `json:"state,omitzero"`
	Active                    bool     `json:"active"`
	EntriesSinceFirstNotAcked int64    `json:"numberOfEntriesSinceFirstNotAckedMessage"`
	Ranges                    int      `json:"totalNonContiguousDeletedMessagesRange"`
	HavePendingRead           bool     `json:"subscriptionHavePendingRead"`
	HavePendingReplayRead     bool     `json:"subscriptionHavePendingReplayRead"`
	Properties                struct{} `json:"properties"`
}

// PartitionedInternalStats has InternalStats by each partition's name.
type PartitionedInternalStats struct {
	Metadata   PartitionedMetadata      `json:"metadata"`
	Partitions map[string]InternalStats `json:"partitions"`
}

// LedgerInfo is what is stored about a topic.
type LedgerInfo struct {
	Version            int64                 `json:"version"`
	Ledgers            []StoredLedger        `json:"ledgers"`
	TerminatedPosition *MessageID            `json:"terminatedPosition,omitzero"`
	Cursors            map[string]CursorInfo `json:"cursors"`
	Properties         map[string]string     `json:"properties,omitempty"`
}

// StoredLedger has its figures only once it is closed.
type StoredLedger struct {
	ID        int64  `json:"ledgerId"`
	Entries   *int64 `json:"entries,omitzero"`
	Size      *int64 `json:"size,omitzero"`
	Timestamp *int64 `json:"timestamp,omitzero"`
	Offloaded bool   `json:"isOffloaded"`
}

// CursorInfo is what is stored about a subscription.
type CursorInfo struct {
	Version    int64     `json:"version"`
	Ledger     int64     `json:"cursorsLedgerId"`
	MarkDelete MessageID `json:"markDelete"`
	Deleted    []IDRange `json:"individualDeletedMessages,omitzero"`
}

// IDRange is the entries after From, through To.
type IDRange struct {
	From MessageID `json:"from"`
	To   MessageID `json:"to"`
}

// FullMessageID names a message within a partitioned topic.
type FullMessageID struct {
	MessageID
	PartitionIndex int32 `json:"partitionIndex"`
	BatchIndex     int32 `json:"batchIndex"`
	BatchSize      int32 `json:"batchSize"`
}

// Progress says how a compaction or an offload is going.
type Progress struct {
	Status    string `json:"status"`
	LastError string `json:"lastError"`
}

// The states of a Progress.
const (
	NotRun  = "NOT_RUN"
	Running = "RUNNING"
	Success = "SUCCESS"
	Failed  = "ERROR"
)

// BacklogAnalysis counts a backlog. Without entry filters, everything is accepted.
type BacklogAnalysis struct {
	Entries             int64  `json:"entries"`
	Messages            int64  `json:"messages"`
	RejectedEntries     int64  `json:"filterRejectedEntries"`
	AcceptedEntries     int64  `json:"filterAcceptedEntries"`
	RescheduledEntries  int64  `json:"filterRescheduledEntries"`
	RejectedMessages    int64  `json:"filterRejectedMessages"`
	AcceptedMessages    int64  `json:"filterAcceptedMessages"`
	RescheduledMessages int64  `json:"filterRescheduledMessages"`
	Aborted             bool   `json:"aborted"`
	FirstMessageID      string `json:"firstMessageId,omitzero"`
	LastMessageID       string `json:"lastMessageId,omitzero"`
}

// Add counts the next entry.
func (a *BacklogAnalysis) Add(id MessageID, messages int) {
	a.LastMessageID = id.String()
	if a.Entries == 0 {
		a.FirstMessageID = id.String()
	}
	a.Entries++
	a.Messages += int64(messages)
	a.AcceptedEntries = a.Entries
	a.AcceptedMessages = a.Messages
}
