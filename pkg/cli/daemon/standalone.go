package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/providers"
	"github.com/pulsarkit/pulsarkit/pkg/internal/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/instance"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pidlock"
)

// holderPatience outlasts a short command that has the data directory open with --embedded.
const holderPatience = 2 * time.Second

func (d *daemon) standalone(ctx context.Context, flags *standaloneFlags) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f, err := findFiles(d.Env)
	if err != nil {
		return err
	}
	settings, notes, err := flags.settings(f.home)
	if err != nil {
		return err
	}
	level, err := logLevel(d.Env)
	if err != nil {
		return err
	}
	wanted, err := flags.readSetup(d.Env)
	if err := cmp.Or(err, d.readStable()); err != nil {
		return err
	}
	logs, format := d.Stdout, &slog.HandlerOptions{Level: level}
	if flags.detached.Value {
		var lock *pidlock.Lock
		if lock, err = claim(f); err != nil {
			return err
		}
		if err := f.noteOutcome(nil); err != nil {
			return errors.Join(err, lock.Unlock())
		}
		logFile := &lumberjack.Logger{Filename: f.log, MaxSize: 100, MaxBackups: 5}
		defer func() { _, _, _ = f.noteOutcome(err), logFile.Close(), lock.Unlock() }() // The process ends next.
		logs = detachedLog(d.Env, d.Stdout, logFile)
	} else if d.isStable {
		format.ReplaceAttr = stableLog(f.home)
	}
	logger := slog.New(slog.NewTextHandler(logs, format))
	for _, warning := range notes.Warnings {
		logger.Warn(warning)
	}
	if len(notes.Ignored) > 0 {
		logger.Info("the bundled broker does not read these settings", "keys", strings.Join(notes.Ignored, ","))
	}

	// It comes first, because the runtime would clear memory that has been used before, and so make it resident.
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	hold, err := datadir.AwaitHold(ctx, f.home.DataDir(), holderPatience)
	if err != nil {
		return err
	}
	broker, err := instance.Start(ctx, hold, instance.Options{
		Settings: settings, Logger: logger, Shutdown: stop, Providers: providers.Load, Prepare: applying(wanted, logger), Wipe: flags.wipe.Value,
	})
	if err != nil {
		return err
	}
	if !flags.detached.Value {
		logger.Info("for Testcontainers, which waits for this line: Successfully updated the policies on namespace public/default")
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
			return nil, cmp.Or(err, errors.New(alreadyRunning(pid)))
		}
	}
}

func alreadyRunning(pid int) string {
	return fmt.Sprintf("%s running as process %d.  Stop it first.", service, pid)
}

// detachedLog is the log file, unless the user asks for the console, which is the .out file.
func detachedLog(env home.Env, console, file io.Writer) io.Writer {
	if strings.EqualFold(env.Get("PULSAR_LOG_APPENDER"), "Console") {
		return console
	}
	return file
}

// logLevel takes Log4j's names.
func logLevel(env home.Env) (slog.Level, error) {
	name := cmp.Or(env.Get("PULSAR_LOG_LEVEL"), env.Get("PULSAR_LOG_ROOT_LEVEL"), "info")
	level, ok := map[string]slog.Level{
		"all": slog.LevelDebug, "trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "error": slog.LevelError, "fatal": slog.LevelError + 1, "off": slog.LevelError + 1,
	}[strings.ToLower(name)]
	if !ok {
		return 0, fmt.Errorf("PULSAR_LOG_LEVEL: %q is not one of debug, info, warn, error and off", name)
	}
	return level, nil
}
