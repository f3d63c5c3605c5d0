package function

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// What the bundled broker adds to Pulsar's routes.
const (
	// OwnerHeader carries the data directory's private token, by which a command proves that it may upload code.
	OwnerHeader = "X-Pulsarkit-Owner"
	// LogOffsetHeader comes with a piece of a log, and is the offset from which to ask for the next.
	LogOffsetHeader = "X-Pulsarkit-Log-Offset"
	// CompleteQuery asks for all of a config, with the name of its code's file.
	CompleteQuery = "complete"
)

// Status is how a function's instances are doing.
type Status struct {
	NumInstances int              `json:"numInstances"`
	NumRunning   int              `json:"numRunning"`
	Instances    []NumberedStatus `json:"instances"`
}

// NumberedStatus is an instance's place in a Status.
type NumberedStatus struct {
	ID     int            `json:"instanceId"`
	Status InstanceStatus `json:"status"`
}

// InstanceStatus is how one instance is doing. Its counts start again with each process.
type InstanceStatus struct {
	Running bool `json:"running"`
	// Error says why an instance that should run does not.
	Error            string      `json:"error"`
	Restarts         int64       `json:"numRestarts"`
	Received         int64       `json:"numReceived"`
	Processed        int64       `json:"numSuccessfullyProcessed"`
	UserExceptions   int64       `json:"numUserExceptions"`
	LatestUser       []Exception `json:"latestUserExceptions"`
	SystemExceptions int64       `json:"numSystemExceptions"`
	LatestSystem     []Exception `json:"latestSystemExceptions"`
	LatencyMs        api.Double  `json:"averageLatency"`
	LastInvocation   int64       `json:"lastInvocationTime"`
	WorkerID         string      `json:"workerId"`
}

// Exception is a failure to process one message.
type Exception struct {
	Text   string `json:"exceptionString"`
	Millis int64  `json:"timestampMs"`
}

// Counts is the work of some period. The latency is nil if there was none.
type Counts struct {
	Received         int64       `json:"receivedTotal"`
	Processed        int64       `json:"processedSuccessfullyTotal"`
	SystemExceptions int64       `json:"systemExceptionsTotal"`
	UserExceptions   int64       `json:"userExceptionsTotal"`
	LatencyMs        *api.Double `json:"avgProcessLatency"`
}

// Activity is what the statistics of a function and of an instance both have.
type Activity struct {
	Counts
	LastMinute     Counts `json:"1min"`
	LastInvocation *int64 `json:"lastInvocation"`
}

// Metrics is the statistics of one instance.
type Metrics struct {
	Activity
	User map[string]api.Double `json:"userMetrics"`
}

// NumberedMetrics is an instance's place in Stats.
type NumberedMetrics struct {
	ID      int     `json:"instanceId"`
	Metrics Metrics `json:"metrics"`
}

// Stats is the statistics of a function.
type Stats struct {
	Activity
	Instances []NumberedMetrics `json:"instances"`
}

// StatsOf adds up the instances.
func StatsOf(instances []NumberedMetrics) Stats {
	stats := Stats{Instances: instances}
	var totals, minutes []Counts
	for _, instance := range instances {
		totals = append(totals, instance.Metrics.Counts)
		minutes = append(minutes, instance.Metrics.LastMinute)
		last := instance.Metrics.LastInvocation
		if last != nil && (stats.LastInvocation == nil || *last > *stats.LastInvocation) {
			stats.LastInvocation = last
		}
	}
	stats.Counts = sum(totals)
	stats.LastMinute = sum(minutes)
	return stats
}

// sum takes the plain mean of the latencies, as Pulsar does.
func sum(all []Counts) (total Counts) {
	var latency, measured api.Double
	for _, counts := range all {
		total.Received += counts.Received
		total.Processed += counts.Processed
		total.SystemExceptions += counts.SystemExceptions
		total.UserExceptions += counts.UserExceptions
		if counts.LatencyMs != nil {
			latency += *counts.LatencyMs
			measured++
		}
	}
	if measured > 0 {
		total.LatencyMs = new(latency / measured)
	}
	return total
}

// Worker is a process that runs instances.
type Worker struct {
	ID   string `json:"workerId"`
	Host string `json:"workerHostname"`
	Port int    `json:"port"`
}

// Value is what a function keeps under one key. It is part of the stored format.
type Value struct {
	Data []byte `json:"data"`
	// IsCounter says that Data is a number of eight bytes, big-endian.
	IsCounter bool `json:"counter,omitzero"`
	// Version counts the writes before this one.
	Version int64 `json:"version"`
}

// CounterOf is a number as a Value.
func CounterOf(number int64) Value {
	return Value{Data: binary.BigEndian.AppendUint64(nil, uint64(number)), IsCounter: true}
}

// Plus adds to a counter, which is 0 if it is nil.
func (v *Value) Plus(amount int64) (Value, error) {
	if v == nil {
		return CounterOf(amount), nil
	}
	if len(v.Data) != 8 {
		return Value{}, Refuse("The value is not a counter")
	}
	return CounterOf(int64(binary.BigEndian.Uint64(v.Data)) + amount), nil
}

// State is a Value as the REST API has it.
type State struct {
	Key     string  `json:"key"`
	Text    *string `json:"stringValue,omitzero"`
	Bytes   []byte  `json:"byteValue,omitzero"`
	Number  *int64  `json:"numberValue,omitzero"`
	Version *int64  `json:"version,omitzero"`
}

// State shows a counter as a number, and any other value as text if it is that.
func (v Value) State(key string) State {
	state := State{Key: key, Version: &v.Version}
	switch {
	case v.IsCounter && len(v.Data) == 8:
		state.Number = new(int64(binary.BigEndian.Uint64(v.Data)))
	case utf8.Valid(v.Data):
		state.Text = new(string(v.Data))
	default:
		state.Bytes = v.Data
	}
	return state
}

// Value is what a request stores.
func (s State) Value() (Value, error) {
	switch {
	case len(s.Bytes) > 0:
		return Value{Data: s.Bytes}, nil
	case s.Text != nil:
		return Value{Data: []byte(*s.Text)}, nil
	case s.Number != nil:
		return CounterOf(*s.Number), nil
	}
	return Value{}, Refuse("Invalid state value")
}
