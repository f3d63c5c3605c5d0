package metrics

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
)

// This file has the families about the broker as a whole.

func brokerFamilies() []family[*Usage] {
	type row = *Usage
	return []family[row]{
		{"pulsar_broker_topics_count", "Topics, each partition by itself.", func(u row) any { return u.Topics }},
		{"pulsar_broker_subscriptions_count", "Subscriptions.", func(u row) any { return u.Subscriptions }},
		{"pulsar_broker_producers_count", "Connected producers.", func(u row) any { return u.Producers }},
		{"pulsar_broker_consumers_count", "Connected consumers.", func(u row) any { return u.Consumers }},
		{"pulsar_broker_rate_in", "Messages published a second.", func(u row) any { return u.RateIn }},
		{"pulsar_broker_rate_out", "Messages delivered a second.", func(u row) any { return u.RateOut }},
		{"pulsar_broker_throughput_in", "Bytes published a second.", func(u row) any { return u.ThroughputIn }},
		{"pulsar_broker_throughput_out", "Bytes delivered a second.", func(u row) any { return u.ThroughputOut }},
		{"pulsar_broker_storage_size", "Bytes of the stored entries.", func(u row) any { return u.StorageBytes }},
		{"pulsar_broker_storage_logical_size", "The same, since there is one copy.",
			func(u row) any { return u.StorageBytes }},
		{"pulsar_broker_storage_write_rate", "Entries stored a second.", func(u row) any { return u.WriteRate }},
		{"pulsar_broker_storage_read_rate", "Entries read for consumers a second.",
			func(u row) any { return u.ReadRate }},
		{"pulsar_broker_msg_backlog", "Entries in the backlogs of all subscriptions.",
			func(u row) any { return u.Backlog }},
	}
}

// connectionFamilies is about the binary protocol.
func connectionFamilies() []family[*engine.ClientCounts] {
	type row = *engine.ClientCounts
	return []family[row]{
		{"pulsar_active_connections", "Open connections.",
			func(c row) any { return c.Accepted.Load() - c.Closed.Load() }},
		{"pulsar_connection_created_total_count", "Connections that have been accepted.",
			func(c row) any { return c.Accepted.Load() }},
		{"pulsar_connection_create_success_count", "Those whose client was let in.",
			func(c row) any { return c.Admitted.Load() }},
		{"pulsar_connection_create_fail_count", "Those whose client was refused.",
			func(c row) any { return c.Refused.Load() }},
		{"pulsar_connection_closed_total_count", "Those that have been closed.",
			func(c row) any { return c.Closed.Load() }},
	}
}

func lookupFamilies() []family[*engine.ClientCounts] {
	type row = *engine.ClientCounts
	return []family[row]{
		{"pulsar_broker_lookup_answers_total", "Lookups that were answered.",
			func(c row) any { return c.Lookups.Load() }},
		{"pulsar_broker_lookup_failures_total", "Lookups that were refused.",
			func(c row) any { return c.FailedLookups.Load() }},
	}
}

func coordinatorFamilies() []family[txn.Stats] {
	type row = txn.Stats
	return []family[row]{
		{"pulsar_txn_active_count", "Open transactions.", func(s row) any { return s.Ongoing }},
		{"pulsar_txn_created_total", "Transactions that have begun.", func(s row) any { return s.Created }},
		{"pulsar_txn_committed_total", "Transactions that have committed.", func(s row) any { return s.Committed }},
		{"pulsar_txn_aborted_total", "Transactions that have been aborted.", func(s row) any { return s.Aborted }},
		{"pulsar_txn_timeout_total", "Those of them whose time was up.", func(s row) any { return s.TimedOut }},
	}
}

func processFamilies() []family[process] {
	type row = process
	return []family[row]{
		{"process_cpu_seconds_total", "Processor time.", func(p row) any { return p.cpuSeconds }},
		{"process_start_time_seconds", "When the process started, in Unix seconds.",
			func(p row) any { return p.startSeconds }},
		{"process_virtual_memory_bytes", "Virtual memory.", func(p row) any { return p.virtualBytes }},
		{"process_resident_memory_bytes", "Resident memory.", func(p row) any { return p.residentBytes }},
		{"process_open_fds", "Open files and sockets.", func(p row) any { return p.openFiles }},
	}
}
