// Package pulsartest gives a test a Pulsar broker of its own.
package pulsartest

import (
	"log/slog"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
)

// Broker is a test's broker.
type Broker struct {
	*broker.Broker
}

// Option changes how Start sets a broker up.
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
		option.apply(&config)
	}
	b, err := broker.Start(tb.Context(), config)
	if err != nil {
		tb.Fatalf("pulsartest: %v", err)
	}
	tb.Cleanup(func() {
		if err := b.Close(); err != nil {
			tb.Errorf("pulsartest: stop the broker: %v", err)
		}
	})
	return &Broker{b}
}
