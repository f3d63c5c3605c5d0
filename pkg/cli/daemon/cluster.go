package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/apache"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// This file runs the services of an Apache Pulsar installation. Their pid files are those of Pulsar's own script,
// so either stops what the other has started.

const (
	probeInterval = 200 * time.Millisecond
	// settleTime is how long a service without a known port must live to count as started.
	settleTime = 3 * time.Second
)

func serviceNames() []string {
	all := []string{standalone}
	for _, s := range apache.Services() {
		all = append(all, s.Name)
	}
	return all
}

// passOn puts the arguments that are meant for bin/pulsar behind a --, where no flag of ours is looked for.
func passOn(args []string) []string {
	isOurs := func(word string) bool {
		return slices.Contains([]string{"-force", "--force", "--stable", "-h", "--help"}, word)
	}
	words := slices.DeleteFunc(slices.Clone(args), isOurs)
	if len(words) < 3 || words[2] == "--" ||
		!slices.Contains([]string{"start", "stop", "restart", "status"}, words[0]) {
		return args
	}
	if _, ok := apache.ServiceNamed(words[1]); !ok {
		return args
	}
	ours := slices.DeleteFunc(slices.Clone(args), func(word string) bool { return !isOurs(word) })
	return slices.Concat(words[:2], ours, []string{"--"}, words[2:])
}

// member is one service of an installation.
type member struct {
	*daemon
	apache.Service
	installation *apache.Installation
	files        files
	args         []string
}

func (d *daemon) runMember(ctx context.Context, verb string, s apache.Service, args []string) error {
	if len(args) > 0 && (verb == "stop" || verb == "status") {
		return cmdline.Usagef("Unmatched argument: %s", cmdline.Quote(args[0]))
	}
	h, err := home.Find(d.env)
	if err != nil {
		return err
	}
	installation, err := apache.Find(ctx, h, d.env)
	if err != nil {
		return err
	} else if installation == nil {
		return fmt.Errorf(
			"%s is a service of an Apache Pulsar cluster, and there is no installation of that in %s or on PATH. "+
				"Install Java 17 or later, unpack a release from https://pulsar.apache.org/download, and set PULSAR_HOME to its directory. "+
				"The bundled broker needs neither, and runs as %s",
			s.Name,
			h.Dir,
			standalone,
		)
	}
	m := member{
		daemon:       d,
		Service:      s,
		installation: installation,
		files:        filesOf(s.Name, installation.PIDDir(s), installation.LogDir()),
		args:         args,
	}
	if verb == "status" {
		return m.status()
	}
	d.say("doing %s %s ...", verb, s.Name)
	if verb == "stop" {
		return m.stop(ctx)
	}
	// A mistake in the settings must not cost the service that runs.
	endpoints, err := installation.Endpoints(s, args)
	if err == nil && verb == "restart" {
		err = m.stop(ctx)
	}
	if err != nil {
		return err
	}
	return m.start(ctx, endpoints)
}

// pid is 0 if it does not run.
func (m member) pid() (int, error) {
	text, err := os.ReadFile(m.files.pid)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && m.RunsAs(pid) {
		return pid, nil
	}
	return 0, nil
}

func (m member) status() error {
	pid, err := m.pid()
	if err != nil {
		return err
	}
	return m.sayState(m.Name, pid, pid != 0)
}

func (m member) stop(ctx context.Context) error {
	pid, err := m.pid()
	if err != nil {
		return err
	}
	r := running{files: m.files, hasEnded: func() (bool, error) { return !m.RunsAs(pid), nil }}
	if pid != 0 {
		r.process, err = provenProcess(pid, func() error { return m.installation.Prove(ctx, m.Service, pid) })
		if err != nil {
			return fmt.Errorf("process %d is not proved to be this home's %s, so nothing was stopped: %w; "+
				"delete %s if it is stale", pid, m.Name, err, m.files.pid)
		}
	}
	return m.end(ctx, r, m.installation.Env)
}

func (m member) start(ctx context.Context, endpoints []apache.Endpoint) error {
	patience, err := secondsIn(m.installation.Env, "PULSAR_START_TIMEOUT", "180")
	if err != nil {
		return err
	}
	child, err := m.spawn(ctx, endpoints)
	if err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }() // It ends with the service, or with this process.
	for started := time.Now(); ; {
		var silence error
		for _, endpoint := range endpoints {
			silence = endpoint.Probe(ctx)
			if silence != nil {
				silence = fmt.Errorf(
					"%s does not answer at %s after %d seconds (%w). It still runs, as process %d: see %s",
					m.Name, endpoint.Address, patience, silence, m.shownPID(child.Process.Pid), m.shownLog(m.files),
				)
				break
			}
		}
		select {
		case exit := <-exited:
			return errors.Join(m.failure(exit), m.files.removePID())
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(probeInterval):
		}
		switch waited := time.Since(started); {
		case silence == nil && (len(endpoints) > 0 || waited > settleTime):
			return nil
		case silence != nil && waited > time.Duration(patience)*time.Second:
			return silence
		}
	}
}

// spawn holds a lock until the pid file is written, so that two at once start one service.
func (m member) spawn(ctx context.Context, endpoints []apache.Endpoint) (child *exec.Cmd, err error) {
	if err := m.files.makeDirectories(); err != nil {
		return nil, err
	}
	lock := flock.New(m.files.lock)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if pid, err := m.pid(); err != nil {
		return nil, err
	} else if pid != 0 {
		m.say("%s", alreadyRunning(m.Name, m.shownPID(pid)))
		return nil, exitCode(1)
	}
	for _, endpoint := range endpoints {
		if endpoint.IsTaken(ctx) { // Its answer would pass for the service's.
			return nil, fmt.Errorf("%s cannot start: another program listens at %s", m.Name, endpoint.Address)
		}
	}
	if err := m.files.rotateOut(); err != nil {
		return nil, err
	}
	m.say("starting %s, logging to %s", m.Name, m.shownLog(m.files))
	env := m.installation.Env
	child, err = startDetached(
		ctx,
		m.installation.Script,
		append([]string{m.Name}, m.args...),
		m.files.out,
		slices.Concat(env, []string{
			"PULSAR_HOME=" + m.installation.Home,
			"PULSAR_LOG_DIR=" + m.installation.LogDir(),
			apache.LogVariable + "=" + filepath.Base(m.files.log),
			"PULSAR_LOG_APPENDER=" + cmp.Or(env.Get("PULSAR_LOG_APPENDER"), "RollingFile"),
		}),
	)
	if err != nil {
		return nil, err
	}
	if err := m.files.writePID(child.Process.Pid); err != nil {
		return nil, errors.Join(err, child.Process.Kill()) // Nothing could stop it.
	}
	return child, nil
}

// failure passes on what the service said last, without Java's stack frames.
func (m member) failure(exit error) error {
	const most = 10
	out, _ := os.ReadFile(m.files.out) // Without it, the exit status is all there is.
	lines := slices.DeleteFunc(
		strings.Split(string(out), "\n"),
		func(line string) bool { return line == "" || line[0] == '\t' },
	)
	report := fmt.Sprintf("%s ended before it was ready (%v); see %s and its .out",
		m.Name, cmp.Or(exit, errors.New("exit status 0")), m.shownLog(m.files))
	return errors.New(strings.Join(append([]string{report}, lines[max(len(lines)-most, 0):]...), "\n"))
}
