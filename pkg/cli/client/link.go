package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	connectTimeout = 10 * time.Second
	// operationTimeout is Pulsar's, for a request and for a send.
	operationTimeout = 30 * time.Second
	retryPause       = 200 * time.Millisecond
	// finishPatience is how long a command that has to end waits for a receipt, a write or a close.
	finishPatience = 2 * time.Second
)

// errMoved means that the in-process broker has left or is leaving, and that nothing is on its way to it.
var errMoved = errors.New("the process that held the data directory has ended")

// link is one client of one broker.
type link struct {
	// Client is nil on a ws:// URL, where leave may close a connection at the end.
	pulsar.Client
	leave   func()
	options pulsar.ClientOptions
	tap     *tap
	// lease is nil unless the broker is that of a data directory.
	lease *connect.Lease

	// welcome ends as soon as nothing new should be started, and usable when no answer can be expected any more.
	// running ends a little after the command was told to end, and takes usable with it.
	welcome, usable, running context.Context
}

// attend runs work on a link, and again on a new one each time that it returns errMoved.
func (s *session) attend(ctx context.Context, work func(*link) error) error {
	if s.noBroker != nil {
		return s.noBroker
	}
	if s.isOnSockets() && !s.mayUseSockets {
		return errors.New("this command does not work with a ws:// URL: give the broker's pulsar:// address")
	}
	for {
		if err := s.visit(ctx, work); !errors.Is(err, errMoved) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (s *session) visit(ctx context.Context, work func(*link) error) (err error) {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	usable, breakOff := context.WithCancelCause(running)
	welcome, dismiss := context.WithCancelCause(ctx)
	context.AfterFunc(usable, func() { dismiss(context.Cause(usable)) })
	defer context.AfterFunc(ctx, func() {
		_ = delay.For(running, finishPatience) // Either way the wait is over.
		end(context.Cause(ctx))
	})()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer end(nil)
	defer breakOff(nil)

	l := &link{options: s.options, welcome: welcome, usable: usable, running: running}
	if s.config.EmbeddedDir != "" {
		if l.lease, err = s.config.Embed(ctx); err != nil {
			return err
		}
		defer func() {
			if failed := l.lease.Close(); failed != nil && (err == nil || errors.Is(err, errMoved)) {
				err = failed
			} else {
				err = errors.Join(err, failed)
			}
		}()
		l.options.URL, l.options.Authentication = l.lease.ServiceURL, pulsar.NewAuthenticationToken(l.lease.Token)
		watcher.Go(func() { l.watchLease(dismiss, breakOff) })
	}
	if given, ok := l.options.Authentication.(*authentication); ok {
		given.cancel = breakOff
	}
	l.tap = newTap(l.options, breakOff, s.warn)
	l.options.URL = reachable(welcome, l.options.URL)
	if s.isOnSockets() {
		l.leave = func() {}
		defer func() { l.leave() }()
		return work(l)
	}
	l.options.Logger, l.options.MetricsRegisterer, l.options.OperationTimeout = logger{tap: l.tap}, noMetrics{}, operationTimeout
	if l.Client, err = pulsar.NewClient(l.options); err != nil {
		return fmt.Errorf("cannot use the broker at %s: %w", rest.WithoutPassword(l.options.URL), err)
	}
	defer l.finish(l.Close)
	return work(l)
}

func (l *link) watchLease(dismiss, breakOff context.CancelCauseFunc) {
	for dismissed := l.lease.Dismissed; ; dismissed = nil {
		select {
		case <-dismissed:
			dismiss(errMoved)
			continue
		case <-l.lease.Orphaned:
			breakOff(errMoved)
		case <-l.usable.Done():
		}
		return
	}
}

func (l *link) isOnSockets() bool { return l.Client == nil }

func (l *link) isOrphaned() bool { return l.lease != nil && l.lease.IsOrphaned() }

// finish reports whether the library closed something in time. While it is reconnecting, it would take half a minute.
func (l *link) finish(closeIt func()) bool {
	ctx, cancel := context.WithTimeout(l.usable, finishPatience)
	defer cancel()
	return awaitError(ctx, func() error {
		closeIt()
		return nil
	}) == nil
}

// open makes a producer, a consumer or a reader. It fails at once, with the cause, unless the broker asks for patience.
func open[T any](l *link, create func() (T, error)) (T, error) {
	l.tap.isOpening.Store(true)
	defer l.tap.isOpening.Store(false)
	for deadline := time.Now().Add(operationTimeout); ; {
		opened, err := await(l.usable, create)
		if err == nil {
			return opened, nil
		}
		if l.isOrphaned() {
			return opened, errMoved
		}
		// A cluster names a broker that was killed as a topic's owner until it has missed it.
		isMoving := l.tap.hasSeveralBrokers() && l.tap.outage() != nil && strings.Contains(err.Error(), "connection error")
		if !isPassing(err) && !isMoving || time.Now().After(deadline) {
			return opened, l.explain(err)
		}
		if err := delay.For(l.welcome, retryPause); err != nil {
			return opened, err
		}
	}
}

// explain puts back the cause that the library's error has lost.
func (l *link) explain(err error) error {
	if l.usable.Err() != nil {
		return context.Cause(l.usable)
	}
	return l.tap.explain(err)
}

// noMetrics saves the library from registering some fifty metrics that nobody reads.
type noMetrics struct{}

func (noMetrics) Register(prometheus.Collector) error  { return nil }
func (noMetrics) MustRegister(...prometheus.Collector) {}
func (noMetrics) Unregister(prometheus.Collector) bool { return true }
