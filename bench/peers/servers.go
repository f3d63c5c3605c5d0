package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

// The columns. Each name says whether a confirmed message is on disk.
const (
	ours        = "pulsarkit, sync"
	apache      = "Apache, sync"
	apacheLoose = "Apache, no sync"
	nats        = "JetStream, sync"
	natsLoose   = "JetStream, no sync"
	floor       = "bare"
)

// server is a broker that runs in the background.
type server struct {
	name, home, bin string
	env             []string
	url, adminURL   string
	pid             int
	stop            func() error
}

func (b *bench) startPeers() error {
	var err error
	b.ours, err = b.newPulsar(ours)
	if err != nil {
		return err
	}
	b.pulsars = []*server{b.ours}
	if !b.isAlone {
		if err := errors.Join(b.addApaches(), b.startNATS()); err != nil {
			return err
		}
	}
	return each(b.pulsars, func(s *server, _ int) error {
		_, err := s.start()
		return err
	})(0)
}

func (b *bench) addApaches() error {
	for _, name := range []string{apache, apacheLoose} {
		if b.isQuick && name == apacheLoose {
			continue
		}
		s, err := b.newPulsar(name, fmt.Sprint("journalSyncData=", name == apache))
		if err != nil {
			return err
		}
		b.pulsars = append(b.pulsars, s)
	}
	return nil
}

// syncing returns the Pulsar brokers whose receipts mean that a message is on disk.
func (b *bench) syncing() []*server { return b.pulsars[:min(len(b.pulsars), 2)] }

func (b *bench) newServer(name string) (s *server, ports [3]string, err error) {
	s = &server{name: name}
	s.home, err = os.MkdirTemp(b.dir, "home-")
	for i := range ports {
		var failure error
		ports[i], failure = rig.FreePort(22000 + 30*len(b.started) + 10*i)
		err = errors.Join(err, failure)
	}
	b.started = append(b.started, s)
	return s, ports, err
}

// newPulsar leaves every setting as shipped, but for the ports and the deletion of inactive topics.
func (b *bench) newPulsar(name string, settings ...string) (*server, error) {
	s, ports, err := b.newServer(name)
	s.url = "pulsar://localhost:" + ports[0]
	s.adminURL = "http://localhost:" + ports[1]
	s.bin = filepath.Join(b.dir, "bin")
	s.env = []string{"PULSAR_HOME=" + s.home}
	if name != ours {
		s.bin = "compat/apache/bin"
		s.env = append(os.Environ(), s.env[0], "AS_SHIPPED=1", "BOOKIE_PORT="+ports[2])
	}
	settings = append(settings,
		"brokerServicePort="+ports[0], "webServicePort="+ports[1], "brokerDeleteInactiveTopicsEnabled=false", "")
	return s, errors.Join(err, os.Mkdir(filepath.Join(s.home, "conf"), 0o700),
		os.WriteFile(filepath.Join(s.home, "conf", "standalone.conf"), []byte(strings.Join(settings, "\n")), 0o600))
}

// command is one of the server's own tools.
func (s *server) command(words ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, words[0]), words[1:]...)
	command.Env = s.env
	return command
}

// timed runs a command to its end, and returns how many milliseconds that took.
func timed(command *exec.Cmd) (float64, error) {
	begun := time.Now()
	out, err := command.CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", command, err, out)
	}
	return millis(time.Since(begun)), nil
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// start returns when the broker is usable, with how many milliseconds that took.
func (s *server) start() (float64, error) {
	start := s.command("pulsar-daemon", "start", "standalone", "-nfw", "-nss")
	if port, isApache := strings.CutPrefix(s.env[len(s.env)-1], "BOOKIE_PORT="); isApache {
		start.Args = append(start.Args, "--bookkeeper-port", port)
	}
	s.stop = func() error {
		s.stop = nil
		_, err := timed(s.command("pulsar-daemon", "stop", "standalone"))
		return err
	}
	took, err := timed(start)
	if err != nil {
		return 0, err
	}
	for _, dir := range []string{".", "bin"} {
		if text, err := os.ReadFile(filepath.Join(s.home, dir, "pulsar-standalone.pid")); err == nil {
			s.pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
			return took, err
		}
	}
	return 0, fmt.Errorf("%s has no pid file", s.home)
}

func (b *bench) startNATS() error {
	program := filepath.Join(b.dir, "bin", "nats-server")
	_, err := timed(
		exec.Command("go", "-C", "bench/peers", "build", "-o", program, "github.com/nats-io/nats-server/v2"),
	)
	if err != nil {
		return err
	}
	for name, sync := range map[string]string{nats: "sync_interval: always", natsLoose: ""} {
		s, ports, err := b.newServer(name)
		address := "127.0.0.1:" + ports[0]
		conf := filepath.Join(s.home, "nats.conf")
		err = errors.Join(
			err,
			os.WriteFile(
				conf,
				fmt.Appendf(nil, "listen: %s\njetstream {\nstore_dir: %q\n%s\n}\n", address, s.home, sync),
				0o600,
			),
		)
		process := exec.Command(program, "-c", conf)
		if err = errors.Join(err, process.Start()); err != nil {
			return err
		}
		s.url, s.pid, b.nats = "nats://"+address, process.Process.Pid, append(b.nats, s)
		s.stop = func() error { return errors.Join(process.Process.Signal(syscall.SIGINT), process.Wait()) }
		if err := awaitPort(address); err != nil {
			return err
		}
	}
	return nil
}

func awaitPort(address string) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		} else if time.Now().After(deadline) {
			return err
		}
	}
}

func (b *bench) stopAll() (err error) {
	for _, s := range b.started {
		if s.stop != nil {
			err = errors.Join(err, s.stop())
			s.stop = nil
		}
	}
	return err
}

// cpu is the time that the server has spent on a core, in the kernel too.
func (s *server) cpu() (time.Duration, error) {
	const ticksPerSecond, userField = 100, 11 // The fields count from the one after the name.
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, err := strconv.Atoi(fields[userField])
	system, failure := strconv.Atoi(fields[userField+1])
	return time.Duration(user+system) * time.Second / ticksPerSecond, errors.Join(err, failure)
}
