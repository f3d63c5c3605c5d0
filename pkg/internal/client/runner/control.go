package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// watchInterval is how often an instance is asked whether its function has died, which a JVM outlives.
	watchInterval = time.Second
	// grpcHeadSize is a flag for compression and a length.
	grpcHeadSize = 5
	maxReply     = 4 << 20
)

// control asks a Go or Java instance through its gRPC service InstanceControl, whose requests are all empty.
type control struct {
	port, metricsPort int
	client            *http.Client
	// awaitsMetrics is for a JVM, which logs an exception if it is asked before it has opened its second port.
	awaitsMetrics bool
	hasStarted    atomic.Bool

	mu sync.Mutex
	// latest is nil until the instance has answered that it runs.
	latest *Report
}

// newControl picks free ports. If another program takes one first, the instance fails, and gets others
// when it restarts.
func newControl(spec Spec) (*control, error) {
	var ports [2]int
	for at := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("find a port for the instance: %w", err)
		}
		defer closeAll(listener)
		ports[at] = listener.Addr().(*net.TCPAddr).Port
	}
	if spec.MetricsPort != 0 {
		ports[1] = spec.MetricsPort
	}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &control{port: ports[0], metricsPort: ports[1], client: &http.Client{Transport: transport}}, nil
}

func (c *control) call(ctx context.Context, method string) (message, error) {
	if c.awaitsMetrics && !c.hasStarted.Load() {
		probe, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", c.metricsPort))
		if err != nil {
			return nil, err
		}
		closeAll(probe)
		c.hasStarted.Store(true)
	}
	url := fmt.Sprintf("http://127.0.0.1:%d/proto.InstanceControl/%s", c.port, method)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(make([]byte, grpcHeadSize)))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	if response.Trailer.Get("Grpc-Status") != "0" || len(body) < grpcHeadSize {
		return nil, fmt.Errorf("the instance has refused %s", method)
	}
	return parseMessage(body[grpcHeadSize:]), nil
}

// The fields of FunctionStatus that say whether it runs.
const (
	runningField = 1
	failureField = 2
)

func (c *control) watch(ctx context.Context) (failure string) {
	defer c.client.CloseIdleConnections()
	for delay.For(ctx, watchInterval) == nil {
		status, err := c.call(ctx, "GetFunctionStatus")
		if err == nil && status.number(runningField) == 0 && status.text(failureField) != "" {
			return status.text(failureField)
		}
	}
	return ""
}

// report gives the previous counts if the instance is too busy to answer.
func (c *control) report(ctx context.Context) (Report, bool) {
	status, err := c.call(ctx, "GetFunctionStatus")
	var metrics message
	if err == nil {
		metrics, err = c.call(ctx, "GetMetrics")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && status.number(runningField) != 0 {
		c.latest = &Report{Status: statusIn(status), Metrics: metricsIn(metrics)}
	} else if ctx.Err() == nil || c.latest == nil {
		return Report{}, false
	}
	return *c.latest, true
}

// statusIn and metricsIn have the field numbers of Pulsar's InstanceCommunication.proto.
func statusIn(m message) function.InstanceStatus {
	return function.InstanceStatus{
		Received:         m.number(17),
		Processed:        m.number(5),
		UserExceptions:   m.number(6),
		LatestUser:       exceptionsIn(m[7]),
		SystemExceptions: m.number(8) + m.number(18) + m.number(20), // Java counts its source and its sink apart.
		LatestSystem:     exceptionsIn(append(append(m[9], m[19]...), m[21]...)),
		LatencyMs:        m.double(12),
		LastInvocation:   m.number(13),
	}
}

func exceptionsIn(fields []field) (exceptions []function.Exception) {
	for _, f := range fields {
		m := parseMessage(f.bytes)
		exceptions = append(exceptions, function.Exception{Text: m.text(1), Millis: m.number(2)})
	}
	return exceptions
}

func metricsIn(m message) function.Metrics {
	counts := func(received, processed, system, user, latency protowire.Number) function.Counts {
		return function.Counts{
			Received:         m.number(received),
			Processed:        m.number(processed),
			SystemExceptions: m.number(system),
			UserExceptions:   m.number(user),
			LatencyMs:        unlessZero(m.double(latency)),
		}
	}
	metrics := function.Metrics{User: map[string]api.Double{}}
	metrics.Counts = counts(2, 4, 5, 6, 7)
	metrics.LastMinute = counts(10, 12, 13, 14, 15)
	metrics.LastInvocation = unlessZero(m.number(8))
	for _, f := range m[9] {
		entry := parseMessage(f.bytes)
		metrics.User[entry.text(1)] = entry.double(2)
	}
	return metrics
}

func unlessZero[N int64 | api.Double](number N) *N {
	if number == 0 {
		return nil
	}
	return &number
}

// message is a protobuf message by its field numbers.
type message map[protowire.Number][]field

type field struct {
	bits  uint64
	bytes []byte
}

// parseMessage keeps the fields before any that is malformed.
func parseMessage(data []byte) message {
	m := message{}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		var f field
		switch kind {
		case protowire.VarintType:
			f.bits, _ = protowire.ConsumeVarint(value)
		case protowire.Fixed64Type:
			f.bits, _ = protowire.ConsumeFixed64(value)
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(value)
		}
		m[number] = append(m[number], f)
		data = data[size:]
	}
	return m
}

func (m message) last(number protowire.Number) field {
	if fields := m[number]; len(fields) > 0 {
		return fields[len(fields)-1]
	}
	return field{}
}

func (m message) number(number protowire.Number) int64 { return int64(m.last(number).bits) }

func (m message) text(number protowire.Number) string { return string(m.last(number).bytes) }

// double is 0 for the NaN of an empty average, which JSON cannot hold.
func (m message) double(number protowire.Number) api.Double {
	value := math.Float64frombits(m.last(number).bits)
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return 0
	}
	return api.Double(value)
}
