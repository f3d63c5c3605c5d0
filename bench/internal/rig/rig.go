// Package rig builds the commands, and runs a broker that a benchmark can kill and measure. It needs Linux.
package rig

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	"github.com/apache/pulsar-client-go/pulsar/log"
)

// Main builds the commands into a temporary directory, runs a benchmark there, and ends the process if that fails.
func Main(run func(dir string) error) {
	dir, err := os.MkdirTemp("", "pulsarkit-bench-")
	if err == nil {
		if err = Build(dir, "./cmd/..."); err == nil {
			err = run(dir)
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Build compiles programs as a release does, into dir/bin.
func Build(dir, source string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(dir, "bin")+"/", source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", source, err, out)
	}
	return nil
}

// Megabytes returns a figure of a process's memory, such as VmRSS, Pss, or VmHWM for its peak.
func Megabytes(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if field == "Pss" {
		status, err = os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	}
	match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(err, fmt.Errorf("process %d has no %s", pid, field))
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	return kib * 1024 / 1e6, err
}

// Broker is a daemon in the foreground. It keeps its ports and its data from one start to the next.
type Broker struct {
	Home, ServiceURL, AdminURL string

	bin     string
	env     []string
	process *exec.Cmd
	exited  chan struct{}
}

// NewBroker takes settings as key=value.
func NewBroker(dir string, settings ...string) (*Broker, error) {
	home, err := os.MkdirTemp(dir, "home-")
	b := &Broker{Home: home, bin: filepath.Join(dir, "bin"), env: []string{"PULSAR_HOME=" + home}}
	for key, url := range map[string]*string{"brokerServicePort": &b.ServiceURL, "webServicePort": &b.AdminURL} {
		// A port among those that the kernel hands out could go to a client while the broker is down.
		port, failure := FreePort(20000 + len(key)*500)
		err = errors.Join(err, failure)
		settings = append(settings, key+"="+port)
		*url = "://127.0.0.1:" + port
	}
	b.ServiceURL = "pulsar" + b.ServiceURL
	b.AdminURL = "http" + b.AdminURL
	for _, setting := range settings {
		b.env = append(b.env, "PULSAR_PREFIX_"+setting)
	}
	return b, err
}

// FreePort returns the first of 500 ports that is free.
func FreePort(from int) (string, error) {
	for port := from; port < from+500; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return strconv.Itoa(port), listener.Close()
		}
	}
	return "", fmt.Errorf("no port from %d on is free", from)
}

// Launch returns at once.
func (b *Broker) Launch() error {
	out, err := os.OpenFile(filepath.Join(b.Home, "broker.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	process := exec.Command(filepath.Join(b.bin, "pulsar-daemon"), "standalone")
	exited := make(chan struct{})
	process.Env = b.env
	process.Stdout = out
	process.Stderr = out
	if err := errors.Join(process.Start(), out.Close()); err != nil {
		return err
	}
	b.process = process
	b.exited = exited
	go func() {
		defer close(exited)
		_ = process.Wait() // Log has the cause.
	}()
	return nil
}

// Start returns once the broker answers.
func (b *Broker) Start() error {
	for err := b.Launch(); err == nil; {
		if _, err := b.Call(http.MethodGet, "brokers/ready", ""); err == nil {
			return nil
		}
		select {
		case <-b.exited:
			return fmt.Errorf("the broker did not start:\n%s", b.Log())
		case <-time.After(time.Millisecond):
		}
	}
	return errors.New("the broker could not be launched")
}

// Kill is kill -9. It fails if the broker had ended by itself.
func (b *Broker) Kill() error {
	select {
	case <-b.exited:
		return fmt.Errorf("the broker has ended:\n%s", b.Log())
	default:
	}
	err := b.process.Process.Kill()
	<-b.exited
	return err
}

// Log is all that the broker has logged.
func (b *Broker) Log() string {
	text, _ := os.ReadFile(filepath.Join(b.Home, "broker.log")) // It exists after the first launch.
	return string(text)
}

// PeakMegabytes is the most resident memory that the running broker has had.
func (b *Broker) PeakMegabytes() (float64, error) { return Megabytes(b.process.Process.Pid, "VmHWM") }

// ResidentMegabytes is the memory that it has now.
func (b *Broker) ResidentMegabytes() (float64, error) {
	return Megabytes(b.process.Process.Pid, "VmRSS")
}

// CPUSeconds is the processor time that it has taken so far.
func (b *Broker) CPUSeconds() (float64, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.process.Process.Pid))
	if err != nil {
		return 0, err
	}
	const ticksPerSecond = 100
	fields := strings.Fields(string(stat))
	user, userErr := strconv.ParseFloat(fields[13], 64)
	system, systemErr := strconv.ParseFloat(fields[14], 64)
	return (user + system) / ticksPerSecond, errors.Join(userErr, systemErr)
}

// Verify runs pulsar-daemon verify on the stopped broker's data.
func (b *Broker) Verify() (string, error) {
	verify := exec.Command(filepath.Join(b.bin, "pulsar-daemon"), "verify")
	verify.Env = b.env
	out, err := verify.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("verify: %w\n%s", err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Admin runs pulsar-admin on the broker, and returns its stdout.
func (b *Broker) Admin(args ...string) ([]byte, error) {
	command := exec.Command(filepath.Join(b.bin, "pulsar-admin"), append(args, "--admin-url", b.AdminURL)...)
	command.Env = b.env
	command.Stderr = os.Stderr
	return command.Output()
}

// Call sends a request. A relative path starts at /admin/v2/.
func (b *Broker) Call(method, path, body string) ([]byte, error) {
	if !strings.HasPrefix(path, "/") {
		path = "/admin/v2/" + path
	}
	request, err := http.NewRequest(method, b.AdminURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode < 300 {
		return answer, err
	}
	return nil, fmt.Errorf("%s %s: %w %s", method, path, Status(response.StatusCode), answer)
}

// Status is the error for a call that the broker has refused.
type Status int

func (s Status) Error() string { return fmt.Sprint(int(s), " ", http.StatusText(int(s))) }

// Client returns a quiet client, which has one connection.
func (b *Broker) Client() (pulsar.Client, error) {
	return pulsar.NewClient(pulsar.ClientOptions{
		URL:                b.ServiceURL,
		Logger:             log.DefaultNopLogger(),
		MetricsCardinality: pulsar.MetricsCardinalityNone,
		OperationTimeout:   time.Minute,
	})
}

// Eager makes a producer or a consumer connect again at once.
func Eager() backoff.Policy { return eager{} }

type eager struct{}

func (eager) Next() time.Duration       { return 10 * time.Millisecond }
func (eager) IsMaxBackoffReached() bool { return false }
func (eager) Reset()                    {}
