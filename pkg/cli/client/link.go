package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// finishPatience is how long a command that has to end waits for a receipt, a write or a close.
const finishPatience = 2 * time.Second

// errMoved means that the in-process broker has left or is leaving, and that nothing is on its way to it.
var errMoved = errors.New("the process that held the data directory has ended")

// link is one client of one broker.
type link struct {
	*messaging.Client
	// config makes further clients of that broker.
	config messaging.Config
	// lease is nil unless the broker is that of a data directory.
	lease *connect.Lease

	// welcome ends as soon as nothing new should be started, and usable when no answer can be expected any more.
	// running ends a little after the command was told to end, and takes usable with it.
	welcome, usable, running context.Context
}

// attend runs work on a link, and again on a new one each time that it returns errMoved.
func (b *broker) attend(ctx context.Context, work func(*link) error) error {
	if b.absence != nil {
		return b.absence
	}
	if b.messaging.IsSocket() && !b.mayUseSockets {
		return errors.New("this command does not work with a ws:// URL: give the broker's pulsar:// address")
	}
	for {
		if err := b.visit(ctx, work); !errors.Is(err, errMoved) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (b *broker) visit(ctx context.Context, work func(*link) error) (err error) {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	usable, cancel := context.WithCancelCause(running)
	welcome, dismiss := context.WithCancelCause(ctx)
	context.AfterFunc(usable, func() { dismiss(context.Cause(usable)) })
	defer context.AfterFunc(ctx, func() {
		_ = delay.For(running, finishPatience) // Either way the wait is over.
		end(context.Cause(ctx))
	})()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer end(nil)
	defer cancel(nil)

	l := &link{config: b.messaging, welcome: welcome, usable: usable, running: running}
	if b.config.EmbeddedDir != "" {
		watcher.Go(wire.Prepare) // It fills the time in which the broker waits for the disk.
		l.lease, err = b.config.Embed(ctx)
		if err != nil {
			return err
		}
		defer func() { err = l.endLease(err) }()
		l.config.URL = l.lease.ServiceURL
		l.config.SNIProxy = ""
		if err := l.config.Credentials.UsePlugin(auth.MethodToken, "token:"+l.lease.Token); err != nil {
			return err
		}
		watcher.Go(func() { l.watchLease(dismiss, cancel) })
	}
	l.Client, err = messaging.NewClient(l.config)
	if err != nil {
		return err
	}
	defer l.Close()
	return work(l)
}

func (l *link) endLease(outcome error) error {
	failed := l.lease.Close()
	if failed != nil && errors.Is(outcome, errMoved) {
		return failed
	}
	return errors.Join(outcome, failed)
}

func (l *link) watchLease(dismiss, cancel context.CancelCauseFunc) {
	for dismissed := l.lease.Dismissed; ; dismissed = nil {
		select {
		case <-dismissed:
			dismiss(errMoved)
			continue
		case <-l.lease.Orphaned:
			cancel(errMoved)
		case <-l.usable.Done():
		}
		return
	}
}

func (l *link) isOrphaned() bool { return l.lease != nil && l.lease.IsOrphaned() }

// orMoved is for the error of a request that can be made again, which a holder's end may have caused.
func (l *link) orMoved(err error) error {
	if err != nil && l.isOrphaned() {
		return errMoved
	}
	return err
}

// holderEnded is for a holder that has ended while messages were on their way.
func (l *link) holderEnded() error {
	return fmt.Errorf("process %d ended while it held the data directory", l.lease.PID)
}

func (l *link) closeSender(sender messaging.Sender) {
	ctx, cancel := context.WithTimeout(l.usable, finishPatience)
	defer cancel()
	sender.Close(ctx)
}

// closeReceiver returns the command's own error, if it has one. A broker may be slow to answer after many
// acknowledgements, so only a command that has failed does not wait for long.
func (l *link) closeReceiver(receiver messaging.Receiver, outcome error) error {
	ctx := l.usable
	if outcome != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, finishPatience)
		defer cancel()
	}
	return cmp.Or(outcome, receiver.Close(ctx))
}

func (b *broker) bookmarks(subscription string) *messaging.Bookmarks {
	return &messaging.Bookmarks{Path: b.config.Bookmarks(b.messaging.URL, subscription)}
}
