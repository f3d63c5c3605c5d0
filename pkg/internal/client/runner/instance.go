// Package runner runs the instances of Pulsar Functions as child processes, which are clients of any broker.
// The bundled broker's worker and 'functions localrun' both use it.
//
// A Python instance is the package in python/, which reports over a pipe. A Go or Java instance is Apache's own code,
// and is started and asked as Apache's worker does it.
//
// Invariants:
//   - A process that ends is started again, after a pause that grows while it keeps ending.
//   - No process outlives Stop, nor the program that started it, however that ends.
//   - A secret's value is on no command line, and is hidden in logs and reports.
//
// An Instance owns one goroutine and those of its current process. Stop waits for them. Its lock is a leaf.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 10 * time.Second
	// settledAfter is how long a process must have lived for the next pause to be the shortest again.
	settledAfter = 10 * time.Second
	// stopPatience is Pulsar's time between asking a process to end and killing it.
	stopPatience = 10 * time.Second
	// reportPatience is how long a busy process may take to say how it is doing.
	reportPatience = 2 * time.Second
)

// Broker is how an instance reaches its broker.
type Broker struct {
	ServiceURL string `json:"serviceUrl"`
	WebURL     string `json:"-"`
	Cluster    string `json:"-"`
	// AuthPlugin is a class name of Pulsar's Java client.
	AuthPlugin     string `json:"authPlugin"`
	AuthParams     string `json:"authParams"`
	UseTLS         bool   `json:"useTls"`
	TrustCertsFile string `json:"trustCertsFile"`
	AllowInsecure  bool   `json:"allowInsecure"`
	VerifyHostname bool   `json:"verifyHostname"`
}

// Spec is what to run.
type Spec struct {
	// Config is complete.
	Config function.Config
	// Code is asked before each start, so that unpacking holds nobody up, and is tried again if it fails.
	Code func() (*Code, error)
	// ID numbers the instance. FunctionID and Version are UUIDs.
	ID                  int
	FunctionID, Version string
	Broker              Broker
	// Env is the process's environment. Its PATH says where python3 and java are.
	Env []string
	// Dir is the working directory. If it is empty, the instance gets one of its own beside the code.
	Dir string
	// Home may have Apache Pulsar's Java runtime.
	Home string
	// MetricsPort is where a Go or Java instance serves Prometheus. 0 is any free port.
	MetricsPort int
	State       State
	// Log gets whole lines, from one goroutine at a time.
	Log io.Writer
}

// Report is how an instance is doing.
type Report struct {
	Status  function.InstanceStatus
	Metrics function.Metrics
}

// Instance keeps one process running.
type Instance struct {
	spec   Spec
	log    *logWriter
	cancel context.CancelFunc
	done   chan struct{}

	mu sync.Mutex
	// current is nil between two processes.
	current  runtime
	restarts int64
	// failure is why the last process ended.
	failure string
}

// runtime is the part of one process that depends on its language.
type runtime interface {
	// watch returns when the context ends, or the process does, or is of no more use. It may know why that was.
	watch(context.Context) (failure string)
	// report is false until the process works.
	report(context.Context) (Report, bool)
}

// Start returns at once. A failure to start is in the Report.
func Start(spec Spec) *Instance {
	ctx, cancel := context.WithCancel(context.Background())
	i := &Instance{
		spec:   spec,
		log:    &logWriter{out: spec.Log, hidden: hiddenValues(spec.Config)},
		cancel: cancel,
		done:   make(chan struct{}),
	}
	go i.supervise(ctx)
	return i
}

// Stop returns when the processes of all the instances have ended. It passes over any that is nil.
func Stop(instances ...*Instance) {
	for _, i := range instances {
		if i != nil {
			i.cancel()
		}
	}
	for _, i := range instances {
		if i != nil {
			<-i.done
		}
	}
}

func (i *Instance) supervise(ctx context.Context) {
	defer close(i.done)
	pause := shortestPause
	for {
		started := time.Now()
		failure := i.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) >= settledAfter {
			pause = shortestPause
		}
		i.mu.Lock()
		i.failure = i.log.hide(failure.Error())
		i.mu.Unlock()
		i.log.note("ERROR", fmt.Sprintf("Instance %d is down, and starts again in %v: %v", i.spec.ID, pause, failure))
		if delay.For(ctx, pause) != nil {
			return
		}
		pause = min(2*pause, longestPause)
		i.mu.Lock()
		i.restarts++
		i.mu.Unlock()
	}
}

// runOnce returns why the process has ended, which is never nil.
func (i *Instance) runOnce(ctx context.Context) error {
	code, err := i.spec.Code()
	if err != nil {
		return err
	}
	launchers := map[function.Runtime]func(Spec, *Code, *logWriter) (*process, runtime, error){
		function.Python: launchPython,
		function.Go:     launchGo,
		function.Java:   launchJava,
	}
	launch := launchers[i.spec.Config.Runtime]
	if launch == nil {
		return fmt.Errorf("there is no runtime %q", i.spec.Config.Runtime)
	}
	child, current, err := launch(i.spec, code, i.log)
	// A program that has just been written is busy until each child that was forked meanwhile has started its own.
	for tries := 0; errors.Is(err, syscall.ETXTBSY) && tries < 100 && delay.For(ctx, 10*time.Millisecond) == nil; tries++ {
		child, current, err = launch(i.spec, code, i.log)
	}
	if err != nil {
		return err
	}
	i.setCurrent(current)
	// The watch outlasts ctx, because a process that has been asked to end may still need its state.
	watching, endWatch := context.WithCancel(context.WithoutCancel(ctx))
	defer endWatch()
	watched := make(chan string, 1)
	go func() {
		watched <- current.watch(watching)
		child.askToEnd()
	}()
	exit := child.wait(ctx)
	i.setCurrent(nil)
	endWatch()
	failure := <-watched
	lastWords := i.log.finish()
	if failure != "" {
		return errors.New(failure)
	}
	if lastWords != "" {
		return fmt.Errorf("%s; its last output was: %s", exit, lastWords)
	}
	return errors.New(exit)
}

func (i *Instance) setCurrent(current runtime) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.current = current
}

// Failure says why the last process ended. It is empty if none has.
func (i *Instance) Failure() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.failure
}

// Report asks the process. One that is down, or still starting, has no counts.
func (i *Instance) Report(ctx context.Context) Report {
	i.mu.Lock()
	current := i.current
	status := function.InstanceStatus{Restarts: i.restarts, Error: i.failure}
	i.mu.Unlock()
	status.LatestUser = []function.Exception{}
	status.LatestSystem = []function.Exception{}
	if current == nil {
		return Report{Status: status}
	}
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	report, isRunning := current.report(ctx)
	if !isRunning {
		return Report{Status: status}
	}
	report.Status.Running = true
	report.Status.Restarts = status.Restarts
	report.Status.LatestUser = i.hideIn(report.Status.LatestUser)
	report.Status.LatestSystem = i.hideIn(report.Status.LatestSystem)
	return report
}

// hideIn never returns nil, so the list is written as an array.
func (i *Instance) hideIn(exceptions []function.Exception) []function.Exception {
	shown := make([]function.Exception, len(exceptions))
	for at, exception := range exceptions {
		shown[at] = function.Exception{Text: i.log.hide(exception.Text), Millis: exception.Millis}
	}
	return shown
}

// NewUUID returns a random one, for a Spec's FunctionID or Version.
func NewUUID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
