// Package pulsartest gives a test a Pulsar broker of its own, with controls for its clock and for faults.
//
// Package pulsarscript, below this one, does the same for testscript files.
package pulsartest

import (
	"log/slog"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/internal/controlled"
)

// Broker is a test's broker. A control that cannot do its work fails the test. Any goroutine may call one.
type Broker struct {
	tb     testing.TB
	broker *controlled.Broker
}

// Option changes how Start sets a broker up. The zero Option changes nothing.
type Option struct {
	apply func(*broker.Config)
}

// WithSetting gives a setting as standalone.conf would.
func WithSetting(key, value string) Option {
	return Option{func(c *broker.Config) { c.Settings[key] = value }}
}

// WithDir keeps the data in a directory that outlives the broker, so that another can open it after Close.
func WithDir(dir string) Option {
	return Option{func(c *broker.Config) { c.Dir = dir }}
}

// Start runs a broker on free loopback ports until the test ends. Its warnings go to the test's log.
func Start(tb testing.TB, options ...Option) *Broker {
	tb.Helper()
	config := broker.Config{
		Settings: map[string]string{},
		Logger:   slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&config)
		}
	}
	if config.Dir == "" {
		config.Dir = tb.TempDir()
	}
	running, err := controlled.Start(config)
	if err != nil {
		tb.Fatalf("pulsartest: %v", err)
	}
	b := &Broker{tb, running}
	tb.Cleanup(func() { b.check("stop the broker", b.Close()) })
	return b
}

func (b *Broker) check(action string, err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Errorf("pulsartest: %s: %v", action, err)
	}
}

// ServiceURL is the address for producers and consumers, such as pulsar://127.0.0.1:40123.
func (b *Broker) ServiceURL() string { return b.broker.ServiceURL() }

// AdminURL is the address of the admin REST API, such as http://127.0.0.1:40124.
func (b *Broker) AdminURL() string { return b.broker.AdminURL() }

// ServiceURLTLS is ServiceURL with TLS. It is empty unless brokerServicePortTls is set.
func (b *Broker) ServiceURLTLS() string { return b.broker.ServiceURLTLS() }

// AdminURLTLS is AdminURL with TLS. It is empty unless webServicePortTls is set.
func (b *Broker) AdminURLTLS() string { return b.broker.AdminURLTLS() }

// Advance moves the broker's clock forward. When it returns, TTL, retention, quotas and the expiry of subscriptions and
// of inactive topics have been applied, and the delayed messages that are due are on their way.
// Clients keep the real time, and a delay counts from when its message was sent.
func (b *Broker) Advance(by time.Duration) {
	b.tb.Helper()
	b.check("Advance", b.broker.Advance(by))
}

// DropConnections cuts the connections of all producers and consumers, as a network would.
// When it returns, the broker has forgotten them, and will deliver again what they had not acknowledged.
// Clients reconnect by themselves.
func (b *Broker) DropConnections() {
	b.tb.Helper()
	Topic{b: b}.DropConnections()
}

// FailPublishes makes the next count publishes fail, on any topic; 0 ends that. Nothing of such a publish is stored,
// and its sender gets the client's error for an exceeded backlog quota.
// What else that producer has on its way fails with it, and counts as the same publish.
// The producer stays usable.
func (b *Broker) FailPublishes(count int) {
	b.tb.Helper()
	Topic{b: b}.FailPublishes(count)
}

// DelayReceipts stores each publish at once, and confirms it only after the length has passed on the broker's clock.
// Advance lets those go that it makes due, and a length of 0 lets all go and ends the delay.
// A producer that is closed or sent away gets its receipts first, without the delay.
func (b *Broker) DelayReceipts(length time.Duration) {
	b.tb.Helper()
	Topic{b: b}.DelayReceipts(length)
}

// LoseReceipts stores the next count publishes and never confirms them; 0 ends that. A batch is one publish.
// The sender waits for its send timeout, or sends again when a later receipt or a new connection shows the gap.
func (b *Broker) LoseReceipts(count int) {
	b.tb.Helper()
	Topic{b: b}.LoseReceipts(count)
}

// Reset makes the broker as it is on an empty directory, at the same addresses. It deletes all data and functions,
// ends the faults and puts the clock back. Close the clients first: one that reconnects creates its topics again.
func (b *Broker) Reset() {
	b.tb.Helper()
	_, err := b.broker.Reset()
	b.check("Reset", err)
}

// Restart stops the broker in good order, and returns when it is usable again, with the same data, ports and clock.
func (b *Broker) Restart() {
	b.tb.Helper()
	b.check("Restart", b.broker.Restart())
}

// Close stops the broker before the test ends. It may be called again.
func (b *Broker) Close() error { return b.broker.Close() }
