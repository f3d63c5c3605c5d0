package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/providers"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/pidlock"
)

// holderPatience outlasts a short command that has the data directory open with --embedded.
const holderPatience = 2 * time.Second

// serve runs the broker in this process, which start has made if the flag detached is given.
func (d *daemon) serve(ctx context.Context, flags *standaloneFlags) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f, err := findFiles(d.env)
	if err != nil {
		return err
	}
	conf, notes, err := flags.settings(f.home)
	if err != nil {
		return err
	}
	level, err := logLevel(d.env)
	if err != nil {
		return err
	}
	wanted, err := flags.readSetup(d.env)
	if err := cmp.Or(err, d.readStable()); err != nil {
		return err
	}
	var logFile io.WriteCloser
	if flags.detached.Value {
		var lock *pidlock.Lock
		lock, err = claim(f)
		if err != nil {
			return err
		}
		if err := f.noteOutcome(nil); err != nil {
			return errors.Join(err, lock.Unlock())
		}
		logFile = &lumberjack.Logger{Filename: f.log, MaxSize: 100, MaxBackups: 5}
		defer func() { _, _, _ = f.noteOutcome(err), logFile.Close(), lock.Unlock() }() // The process ends next.
	}
	logger := d.newLogger(f.home, level, logFile)
	logNotes(logger, notes)

	// The ballast comes first, because the runtime would clear memory that has been used before,
	// and so make it resident.
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	if d.env.Get("GOGC") == "" {
		earlier := debug.SetGCPercent(gcPercent)
		defer debug.SetGCPercent(earlier)
	}
	hold, err := datadir.AwaitHold(ctx, f.home.DataDir(), holderPatience)
	if err != nil {
		return home.WithAdvice(err)
	}
	if err := f.notePorts(conf); err != nil {
		return errors.Join(err, hold.Release())
	}
	broker, err := instance.Start(ctx, hold, instance.Options{
		Settings:  conf,
		Logger:    logger,
		Shutdown:  stop,
		Providers: providers.Load,
		Prepare:   applying(wanted, logger),
		Wipe:      flags.wipe.Value,
		Functions: instance.Functions{
			Off:    flags.noFunctions.Value,
			Home:   f.home.Dir,
			LogDir: f.home.LogDir(),
			Env:    d.env,
		},
	})
	if err != nil {
		return err
	}
	if !flags.detached.Value {
		logForContainers(logger, cmp.Or(broker.AdminURL, broker.AdminURLTLS))
	}
	tendHeap(ctx)
	stop() // A second signal ends the process at once.
	logger.Info("stopping")
	if err := broker.Close(); err != nil {
		logger.Error("the broker did not stop cleanly", "error", err)
		return err
	}
	logger.Info("stopped")
	return nil
}

// claim makes this process the daemon. The wait outlasts another command's look at the lock.
func claim(f files) (*pidlock.Lock, error) {
	for deadline := time.Now().Add(100 * time.Millisecond); ; time.Sleep(datadir.PollInterval) {
		lock, err := pidlock.TryLock(f.lock)
		if lock != nil || err != nil {
			return lock, err
		}
		if time.Now().After(deadline) {
			pid, _, err := pidlock.Holder(f.lock)
			return nil, cmp.Or(err, errors.New(alreadyRunning(standalone, pid)))
		}
	}
}

func alreadyRunning(name string, pid int) string {
	return fmt.Sprintf("%s running as process %d.  Stop it first.", name, pid)
}
