package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// newLogger logs to stdout, or for a broker in the background to the file.
func (d *daemon) newLogger(h home.Home, level slog.Level, file io.Writer) *slog.Logger {
	out := d.Stdout
	format := &slog.HandlerOptions{Level: level}
	switch {
	case file == nil && d.isStable:
		format.ReplaceAttr = stableLog(h)
	case file != nil && !strings.EqualFold(d.env.Get("PULSAR_LOG_APPENDER"), "Console"): // Its console is the .out file.
		out = file
	}
	return slog.New(slog.NewTextHandler(out, format))
}

// logForContainers adds the lines of Apache Pulsar's log that Testcontainers for Rust, Quarkus and
// Testcontainers for Go wait for.
func logForContainers(logger *slog.Logger, adminURL string) {
	for _, line := range []string{
		"HTTP Service started at " + adminURL,
		"Created namespace public/default",
		"Successfully updated the policies on namespace public/default",
	} {
		logger.Info("for Testcontainers, which waits for this line: " + line)
	}
}

func logNotes(logger *slog.Logger, notes settings.Notes) {
	for _, warning := range notes.Warnings {
		logger.Warn(warning)
	}
	const mostNamed = 20 // A whole standalone.conf has hundreds.
	level := slog.LevelInfo
	if len(notes.Ignored) > mostNamed {
		level = slog.LevelDebug
		logger.Info("the bundled broker does not read some settings, which PULSAR_LOG_LEVEL=debug names",
			"count", len(notes.Ignored))
	}
	if len(notes.Ignored) > 0 {
		logger.Log(context.Background(), level, "the bundled broker does not read these settings",
			"keys", strings.Join(notes.Ignored, ","))
	}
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
