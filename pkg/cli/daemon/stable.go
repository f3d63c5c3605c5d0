package daemon

import (
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// This file has what --stable changes in the daemon's messages. Its files, the log among them, keep the real values.

func (d *daemon) readStable() (err error) {
	d.isStable, err = cmdline.IsStable(d.stable, d.env.Get("PULSAR_STABLE"))
	return err
}

func (d *daemon) shownPID(pid int) int {
	if d.isStable {
		return 0
	}
	return pid
}

func (d *daemon) shownAddress(address string) string {
	if d.isStable {
		return output.StableAddresses(address)
	}
	return address
}

// shownLog leaves out the home directory, which is a new one for each run of a test, and the host's name.
func (d *daemon) shownLog(f files) string {
	if d.isStable {
		return "logs/pulsar-" + f.name + "-" + output.StableName + ".log"
	}
	return f.log
}

func (d *daemon) shownPath(h home.Home, path string) string {
	if d.isStable {
		return withinHome(h, path)
	}
	return path
}

// shownKeptIn is for a directory that is named after the time.
func (d *daemon) shownKeptIn(h home.Home, dir string) string {
	if d.isStable {
		return withinHome(h, filepath.Join(filepath.Dir(dir), output.StableName))
	}
	return dir
}

func withinHome(h home.Home, path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, h.Dir+string(filepath.Separator)))
}

// stableLog is for the log of a broker in the foreground, which is what that prints.
func stableLog(h home.Home) func([]string, slog.Attr) slog.Attr {
	return func(_ []string, attr slog.Attr) slog.Attr {
		switch key := strings.ToLower(attr.Key); {
		case attr.Value.Kind() == slog.KindTime:
			return slog.Time(attr.Key, time.Unix(0, 0).UTC())
		case attr.Value.Kind() == slog.KindDuration:
			return slog.Duration(attr.Key, 0)
		case strings.Contains(key, "url") || key == "address" || key == "client" || key == "remote":
			return slog.String(attr.Key, output.StableAddresses(attr.Value.String()))
		case key == "data":
			return slog.String(attr.Key, withinHome(h, attr.Value.String()))
		}
		return attr
	}
}
