package topic

// CloseLedger closes the open ledger if it has entries, so that retention can trim them. Pulsar does that
// when it unloads a topic.
func (t *Topic) CloseLedger() {
	if t.IsPersistent() {
		t.log.stream.Roll(true)
		t.env.lastUnload.Store(t.env.Now().UnixMilli())
	}
}
