// Package apache finds an installation of Apache Pulsar,
// and knows where each of its services listens and when it is usable.
// It changes nothing in the installation.
package apache

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
)

// Installation is an unpacked release of Apache Pulsar.
type Installation struct {
	// Script is its bin/pulsar.
	Script string
	// Home has the pid files and the logs. It is the installation's own directory, unless $PULSAR_HOME names another.
	Home string
	// Env has what its conf/pulsar_env.sh and conf/bkenv.sh say about files, too.
	Env home.Env

	dir string
}

// Find looks in the home directory, and then along $PATH. It returns nil if there is none.
func Find(ctx context.Context, h home.Home, env home.Env) (*Installation, error) {
	for i, bin := range append([]string{filepath.Join(h.Dir, "bin")}, filepath.SplitList(env.Get("PATH"))...) {
		script := filepath.Join(bin, "pulsar")
		if !filepath.IsAbs(script) || !isScript(script) {
			continue
		}
		found := &Installation{Script: script, Home: h.Dir, Env: env, dir: h.Dir}
		if i > 0 {
			// The script finds its jars from its own path, so a link to it would not do.
			target, err := filepath.EvalSymlinks(script)
			if err != nil {
				return nil, err
			}
			found.Script = target
			found.dir = filepath.Dir(filepath.Dir(target))
			if env.Get("PULSAR_HOME") == "" {
				found.Home = found.dir
			}
		}
		if err := found.readEnvFiles(ctx); err != nil {
			return nil, err
		}
		return found, found.Env.CheckPaths("PULSAR_LOG_DIR", "PULSAR_PID_DIR", "BOOKIE_PID_DIR")
	}
	return nil, nil
}

// isScript tells Apache's bin/pulsar from ours, which is a link to a native program.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // It was only read.
	var head [2]byte
	_, err = io.ReadFull(file, head[:])
	return err == nil && string(head[:]) == "#!"
}

// readEnvFiles lets the shell run them, as Pulsar's scripts do.
// It takes only where files are: bin/pulsar runs them again.
func (i *Installation) readEnvFiles(ctx context.Context) error {
	var files []string
	for _, name := range []string{"bkenv.sh", "pulsar_env.sh"} {
		if path := filepath.Join(i.dir, "conf", name); exists(path) {
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return nil
	}
	variables := []string{
		"PULSAR_PID_DIR",
		"BOOKIE_PID_DIR",
		"PULSAR_LOG_DIR",
		"PULSAR_LOG_APPENDER",
		"PULSAR_STOP_TIMEOUT",
		"PULSAR_START_TIMEOUT",
	}
	for _, s := range Services() {
		variables = append(variables, s.confVariable)
	}
	program := `for file; do . "$file" >&2; done; for name in ` + strings.Join(variables,
		" ") + `; do printf '%s\0' "$name=${!name}"; done`
	shell := exec.CommandContext(ctx, "bash", append([]string{"-c", program, i.Script}, files...)...)
	shell.Env = slices.Concat(i.Env, []string{"PULSAR_HOME=" + i.dir, "PULSAR_LOG_DIR=" + i.LogDir()})
	out, err := shell.Output()
	if err != nil {
		return fmt.Errorf("run %s: %w", strings.Join(files, " and "), err)
	}
	i.Env = slices.Concat(
		i.Env,
		slices.DeleteFunc(
			strings.Split(string(out), "\x00"),
			func(pair string) bool { return pair == "" || strings.HasSuffix(pair, "=") },
		),
	)
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (i *Installation) dirFrom(variable, usual string) string {
	if dir := i.Env.Get(variable); dir != "" {
		if absolute, err := filepath.Abs(dir); err == nil {
			return absolute
		}
	}
	return filepath.Join(i.Home, usual)
}

// LogDir holds the services' logs.
func (i *Installation) LogDir() string { return i.dirFrom("PULSAR_LOG_DIR", "logs") }

// PIDDir holds a service's pid file.
func (i *Installation) PIDDir(s Service) string {
	if s.Name == "bookie" {
		return i.dirFrom("BOOKIE_PID_DIR", "bin")
	}
	return i.dirFrom("PULSAR_PID_DIR", "bin")
}
