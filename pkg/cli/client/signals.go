package client

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// signaled ends a command without a word.
type signaled syscall.Signal

func (s signaled) Error() string { return syscall.Signal(s).String() }

// untilSignal lets a command close its consumer and its broker before it ends.
// While SIGPIPE is caught, a write to a closed pipe fails instead of killing the process.
func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ending := make(chan os.Signal, 1)
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(ending, os.Interrupt, syscall.SIGTERM)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer signal.Stop(ending) // A second signal ends the process at once.
		select {
		case sig := <-ending:
			number, _ := sig.(syscall.Signal)
			cancel(signaled(number))
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		cancel(nil)
		watcher.Wait()
		signal.Stop(brokenPipes)
	}
}
