// Package load runs pulsar-client-go's producers, consumers and readers by a plan, and writes their history.
//
// A load has a process of its own, which ends with Run: the library has calls that cannot be cancelled, and data races
// that are not the broker's. The loads in other languages read the same input and write the same output.
package load

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// retryPause is the time between two tries to connect.
	retryPause = 25 * time.Millisecond
	// operationTimeout is short, so that a request that a half-open connection has swallowed is soon made again.
	operationTimeout = 2 * time.Second
)

// load is what the workers share.
type load struct {
	plan   Plan
	logger *slog.Logger
	// finishing is closed by the command Finish.
	finishing  chan struct{}
	burstAsked atomic.Bool

	mu      sync.Mutex
	history *json.Encoder
	inboxes []chan Command
	clients map[clientKey]func() (pulsar.Client, error)
}

// clientKey names a client, and so a connection. Workers share a few, as those of an application do.
type clientKey struct {
	url          string
	number       int
	transactions bool
}

// Run reads a Plan and then Commands, and returns at the end of the input. The caller must then exit.
func Run(ctx context.Context, input io.Reader, output, logs io.Writer) error {
	lines := bufio.NewScanner(input)
	if !lines.Scan() {
		return errors.Join(errors.New("the load has no plan"), lines.Err())
	}
	l := &load{
		logger:    slog.New(slog.NewTextHandler(logs, nil)),
		finishing: make(chan struct{}),
		history:   json.NewEncoder(output),
		clients:   map[clientKey]func() (pulsar.Client, error){},
	}
	if err := json.Unmarshal(lines.Bytes(), &l.plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for i, spec := range l.plan.Producers {
		go l.produce(ctx, spec, i)
	}
	for _, spec := range l.plan.Subscriptions {
		go l.subscribe(ctx, spec)
	}
	for lines.Scan() {
		l.obey(Command(lines.Text()))
	}
	return lines.Err()
}

func (l *load) obey(command Command) {
	switch command {
	case Finish:
		close(l.finishing)
	case Burst:
		l.burstAsked.Store(true)
	default:
		l.tellConsumers(command)
	}
}

func (l *load) tellConsumers(command Command) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, inbox := range l.inboxes {
		select {
		case inbox <- command:
		default: // That worker is busy with earlier commands, or with reconnecting.
		}
	}
}

func (l *load) isFinishing() bool {
	select {
	case <-l.finishing:
		return true
	default:
		return false
	}
}

func (l *load) newInbox() <-chan Command {
	inbox := make(chan Command, 4)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inboxes = append(l.inboxes, inbox)
	return inbox
}

// newRandom gives each worker numbers of its own, which depend on the seed and its name alone.
func (l *load) newRandom(name string) *rand.Rand {
	return rand.New(rand.NewPCG(l.plan.Seed, uint64(checksum([]byte(name)))))
}

func (l *load) record(event history.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.history.Encode(event) // If nobody reads the output, the input has ended too.
}

func (l *load) remark(worker string, err error) {
	l.record(history.Event{Kind: history.Remark, Note: fmt.Sprintf("%s: %v", worker, err)})
}

// client returns the client with that key. It fails only when the context ends.
func (l *load) client(ctx context.Context, key clientKey) (pulsar.Client, error) {
	options := pulsar.ClientOptions{
		URL:               key.url,
		OperationTimeout:  operationTimeout,
		KeepAliveInterval: time.Second,
		EnableTransaction: key.transactions,
		Logger:            log.NewLoggerWithSlog(l.logger),
	}
	l.mu.Lock()
	if l.clients[key] == nil {
		l.clients[key] = sync.OnceValues(func() (pulsar.Client, error) {
			return retry(ctx, l, key.url, func() (pulsar.Client, error) { return pulsar.NewClient(options) })
		})
	}
	get := l.clients[key]
	l.mu.Unlock()
	return get()
}

// retry calls open until it succeeds. It fails only when the context ends.
func retry[T any](ctx context.Context, l *load, worker string, open func() (T, error)) (T, error) {
	for {
		opened, err := open()
		if err == nil {
			return opened, nil
		}
		l.remark(worker, err)
		if err := delay.For(ctx, retryPause); err != nil {
			return opened, err
		}
	}
}
