package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// files is where the daemon keeps its files, under Pulsar's names.
type files struct {
	name string
	home home.Home
	// pid is for scripts. What counts is lock, which the broker holds for as long as it lives,
	// so a stale pid does no harm.
	pid, lock string
	// failure has the error that the broker last ended with.
	failure  string
	log, out string
}

func findFiles(env home.Env) (files, error) {
	h, err := home.Find(env)
	if err != nil {
		return files{}, err
	}
	f := filesOf(standalone, h.PIDDir(), h.LogDir())
	f.home = h
	return f, nil
}

func filesOf(name, pidDir, logDir string) files {
	hostname, _ := os.Hostname() // A log's name can do without it.
	logs := filepath.Join(logDir, "pulsar-"+name+"-"+cmp.Or(hostname, "localhost"))
	pid := filepath.Join(pidDir, "pulsar-"+name+".pid")
	return files{
		name:    name,
		pid:     pid,
		lock:    pid + ".lock",
		failure: pid + ".failure",
		log:     logs + ".log",
		out:     logs + ".out",
	}
}

func (f files) makeDirectories() error {
	return cmp.Or(os.MkdirAll(filepath.Dir(f.pid), 0o750), os.MkdirAll(filepath.Dir(f.log), 0o750))
}

// rotateOut keeps the output of the last five starts.
func (f files) rotateOut() error {
	for number := 5; number > 0; number-- {
		from := f.out
		if number > 1 {
			from = fmt.Sprintf("%s.%d", f.out, number-1)
		}
		if err := os.Rename(from, fmt.Sprintf("%s.%d", f.out, number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f files) writePID(pid int) error {
	return os.WriteFile(f.pid, []byte(strconv.Itoa(pid)+"\n"), 0o644)
}

func (f files) removePID() error { return removeIfPresent(f.pid) }

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// notePorts keeps the home's commands from taking a broker on the default ports for this one, once it has stopped.
func (f files) notePorts(s *settings.Broker) error {
	if home.UsesDefaultPorts(s) {
		return removeIfPresent(f.home.OtherPortsFile())
	}
	// The file is empty, so that a full disk does not stop the start.
	return os.WriteFile(f.home.OtherPortsFile(), nil, 0o600)
}

// noteOutcome leaves word for `stop`, which is not the broker's parent and cannot see its exit code.
func (f files) noteOutcome(failure error) error {
	if failure == nil {
		return removeIfPresent(f.failure)
	}
	return os.WriteFile(f.failure, []byte(failure.Error()), 0o600)
}

// outcome is the error that the broker ended with.
func (f files) outcome() error {
	text, err := os.ReadFile(f.failure)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, errors.New(cmp.Or(string(text), "see "+f.log)))
}
