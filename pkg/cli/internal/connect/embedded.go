package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

const (
	// answerPatience is how long a holder that takes guests has to answer one.
	answerPatience = 3 * time.Second
	// holderPatience is how long one holder may be starting or leaving.
	// It outlasts the holder's own wait for its guests.
	holderPatience = 8 * time.Second
	watchInterval  = 10 * time.Millisecond
)

// Lease is the use of a data directory's broker, which is this process's own or another's.
type Lease struct {
	datadir.Endpoint
	// Dismissed is closed when the holder is leaving. It waits for a few seconds: finish the request that is on its
	// way, close the client and the lease, and call Embed again.
	Dismissed <-chan struct{}
	// Orphaned is closed when the holder has ended without waiting.
	// The outcome of a write that is on its way is unknown.
	Orphaned <-chan struct{}

	// visit is nil if the broker is this process's own.
	visit *datadir.Visit
	close func() error
	// isCopy says that the broker runs on a temporary copy of a read-only directory.
	isCopy bool
}

// IsGuest reports whether the broker is another process's, and so may leave.
func (l *Lease) IsGuest() bool { return l.visit != nil }

// Admin returns a client of the broker's REST API that keeps no connection open.
func (l *Lease) Admin() *rest.Client { return adminOf(l.Endpoint) }

// IsOrphaned looks now, so that a connection that has just broken need not wait for Orphaned to be explained.
// A process that is killed closes its sockets and its lock in no fixed order, so it looks for a moment.
func (l *Lease) IsOrphaned() bool {
	if !l.IsGuest() {
		return false
	}
	for deadline := time.Now().Add(watchInterval); !l.visit.IsOrphaned(); time.Sleep(datadir.PollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Close stops the broker if it is this process's own.
func (l *Lease) Close() error { return l.close() }

// Embed opens the broker of EmbeddedDir, or joins the process that has it open.
func (c *Config) Embed(ctx context.Context) (*Lease, error) {
	var (
		holder int
		since  = time.Now()
	)
	for {
		if lease, err := c.tryEmbed(ctx); lease != nil || err != nil {
			return lease, err
		}
		// Holders may come and go for long, as long as none of them is stuck.
		pid, isHeld, err := datadir.Holder(c.EmbeddedDir)
		switch {
		case err != nil:
			return nil, err
		case pid != holder:
			holder = pid
			since = time.Now()
		case time.Since(since) <= holderPatience:
		case isHeld:
			return nil, c.noAnswer(pid)
		default:
			return nil, &datadir.BusyError{Dir: c.EmbeddedDir}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(datadir.PollInterval):
		}
	}
}

func (c *Config) noAnswer(pid int) error {
	return fmt.Errorf("process %d holds the data directory %s and does not answer: resume it or end it",
		pid, c.EmbeddedDir)
}

func (c *Config) tryEmbed(ctx context.Context) (*Lease, error) {
	hold, err := datadir.TryHold(c.EmbeddedDir)
	if c.mayCopy && hasReadOnlyData(c.EmbeddedDir, err) {
		return c.holdCopy(ctx)
	}
	if err != nil && c.EmbeddedDir == c.Home.DataDir() {
		return nil, home.WithAdvice(err)
	} else if err != nil {
		return nil, err
	}
	if hold != nil {
		return c.hold(ctx, hold)
	}
	visit, err := datadir.TryVisit(c.EmbeddedDir)
	if visit == nil {
		return nil, err
	}
	switch err := greet(ctx, visit.Endpoint); {
	case err == nil:
		return watch(visit), nil
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return nil, errors.Join(c.noAnswer(visit.PID), visit.End())
	default:
		return nil, visit.End() // The endpoint is that of a holder that was killed.
	}
}

func (c *Config) hold(ctx context.Context, hold *datadir.Hold) (*Lease, error) {
	settings, notes, err := c.Home.BrokerSettings("", nil)
	if err != nil {
		return nil, errors.Join(err, hold.Release())
	}
	logger := slog.New(slog.NewTextHandler(c.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	for _, warning := range notes.Warnings {
		logger.Warn(warning)
	}
	broker, err := instance.Start(ctx, hold, instance.Options{
		Settings: settings, Logger: logger, Private: true, Functions: c.functionsOf(hold.Dir),
	})
	if err != nil {
		return nil, err
	}
	return &Lease{Endpoint: broker.Endpoint, close: broker.Close}, nil
}

// functionsOf lets a command on the daemon's data read the logs that the daemon's functions have left.
func (c *Config) functionsOf(dir string) instance.Functions {
	functions := instance.Functions{Home: c.Home.Dir, Env: c.Home.Env()}
	if dir == c.Home.DataDir() {
		functions.LogDir = c.Home.LogDir()
	}
	return functions
}

func adminOf(endpoint datadir.Endpoint) *rest.Client {
	return &rest.Client{
		BaseURL: endpoint.AdminURL, Authorization: "Bearer " + endpoint.Token,
		HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
}

func greet(ctx context.Context, endpoint datadir.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	_, err := adminOf(endpoint).Do(ctx, rest.Request{Method: http.MethodGet, Path: "/admin/v2/brokers/ready"})
	return err
}

func watch(visit *datadir.Visit) *Lease {
	dismissed := make(chan struct{})
	orphaned := make(chan struct{})
	stop := make(chan struct{})
	dismiss := sync.OnceFunc(func() { close(dismissed) })
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case <-ticker.C:
			}
			if visit.IsOrphaned() {
				close(orphaned)
				return
			}
			if visit.IsDismissed() {
				dismiss()
			}
		}
	})
	return &Lease{
		Endpoint:  visit.Endpoint,
		Dismissed: dismissed,
		Orphaned:  orphaned,
		visit:     visit,
		close: sync.OnceValue(func() error {
			close(stop)
			watcher.Wait()
			return visit.End()
		}),
	}
}
