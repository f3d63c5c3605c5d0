// Package controlled is the broker with controls that pulsartest and pulsarscript share.
package controlled

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
)

// maxAhead keeps the clock well within what a Duration can measure.
const maxAhead = 100 * 365 * 24 * time.Hour

var errClosed = errors.New("the broker is closed")

// Broker may be used from several goroutines.
type Broker struct {
	// The addresses stay the same across restarts.
	ServiceURL, AdminURL, ServiceURLTLS, AdminURLTLS string

	config broker.Config

	mu       sync.Mutex
	controls instance.Controls
	running  *broker.Broker // nil once it is closed
	ahead    time.Duration
}

// Start needs a config with a directory.
func Start(config broker.Config) (*Broker, error) {
	b := &Broker{config: config}
	if err := b.start(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.ServiceURL, b.AdminURL = b.running.ServiceURL(), b.running.AdminURL()
	b.ServiceURLTLS, b.AdminURLTLS = b.running.ServiceURLTLS(), b.running.AdminURLTLS()
	return b, nil
}

func (b *Broker) start() (err error) {
	b.running, err = broker.Start(instance.WithControls(context.Background(), &b.controls), b.config)
	return err
}

func (b *Broker) control(do func() error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == nil {
		return errClosed
	}
	return do()
}

// Advance moves the clock forward.
func (b *Broker) Advance(by time.Duration) error {
	return b.control(func() error {
		if by < 0 || by > maxAhead-b.ahead {
			return fmt.Errorf("cannot advance by %s: the clock moves only forward, and by 100 years in all", by)
		}
		b.ahead += by
		return b.controls.Advance(by)
	})
}

// DropConnections cuts the clients off.
func (b *Broker) DropConnections() error {
	return b.control(func() error {
		b.controls.DropConnections()
		return nil
	})
}

// FailPublishes sets how many of the next publishes fail.
func (b *Broker) FailPublishes(count int) error {
	return b.control(func() error {
		if count < 0 {
			return fmt.Errorf("cannot fail %d publishes", count)
		}
		b.controls.FailPublishes(count)
		return nil
	})
}

// Restart keeps the data, the ports and the clock.
func (b *Broker) Restart() error {
	return b.control(func() error { return errors.Join(b.running.Close(), b.start()) })
}

// Close may be called again.
func (b *Broker) Close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running != nil {
		err, b.running = b.running.Close(), nil
	}
	return errors.Join(err, b.controls.ReleasePorts())
}
