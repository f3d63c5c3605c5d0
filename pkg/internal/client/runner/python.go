package runner

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

//go:embed python/pulsarkit_runner/*.py
var pythonSources embed.FS

// pythonSpec is the first line that a Python instance reads. python/pulsarkit_runner/channel.py has the protocol.
type pythonSpec struct {
	Config       function.Config   `json:"config"`
	Name         string            `json:"name"`
	Subscription string            `json:"subscription"`
	Instance     int               `json:"instance"`
	FunctionID   string            `json:"functionId"`
	Version      string            `json:"version"`
	Broker       Broker            `json:"broker"`
	Paths        []string          `json:"paths"`
	Hidden       []string          `json:"hidden"`
	OutputSchema map[string]string `json:"outputSchemaProperties"`
	MaxState     int               `json:"maxStateBytes"`
}

// fromPython and toPython have one field set.
type (
	fromPython struct {
		Ready   bool          `json:"ready"`
		Failure string        `json:"failure"`
		Report  *pythonReport `json:"report"`
		State   *stateRequest `json:"state"`
	}
	toPython struct {
		Report bool         `json:"report,omitzero"`
		Answer *stateAnswer `json:"answer,omitzero"`
	}
)

type pythonReport struct {
	function.Metrics
	LatestUser   []function.Exception `json:"latestUserExceptions"`
	LatestSystem []function.Exception `json:"latestSystemExceptions"`
}

// python is the supervisor's end of the pipes to one Python process.
type python struct {
	spec          pythonSpec
	state         State
	input, output *os.File
	writing       sync.Mutex

	mu      sync.Mutex
	isReady bool
	latest  pythonReport
	// reported is closed when the next report comes. It is nil while none is asked for.
	reported chan struct{}
}

func launchPython(spec Spec, code *Code, log *logWriter) (*process, runtime, error) {
	interpreter, found := findProgram(spec.Env, "python3")
	if !found {
		return nil, nil, errors.New("python3 is not on the PATH: a Python function needs it, with pulsar-client")
	}
	program := filepath.Join(code.dir, fmt.Sprint("runner-", spec.ID))
	if err := writeRunner(program); err != nil {
		return nil, nil, fmt.Errorf("write the Python runner: %w", err)
	}
	args := append(strings.Fields(spec.Config.RuntimeFlags), "-u", filepath.Join(program, "pulsarkit_runner"))
	command, err := newCommand(spec, code, interpreter, args...)
	if err != nil {
		return nil, nil, err
	}
	outputSchema, err := spec.Config.OutputSchema()
	if err != nil {
		return nil, nil, err
	}
	childInput, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(childInput)
	output, childOutput, err := os.Pipe()
	if err != nil {
		closeAll(input)
		return nil, nil, err
	}
	defer closeAll(childOutput)
	command.Stdin = childInput
	command.Stdout = childOutput
	child, err := startProcess(command, log)
	if err != nil {
		closeAll(input, output)
		return nil, nil, err
	}
	return child, &python{state: spec.State, input: input, output: output, spec: pythonSpec{
		Config:       spec.Config,
		Name:         spec.Config.FullName().String(),
		Subscription: spec.Config.Subscription(),
		Instance:     spec.ID,
		FunctionID:   spec.FunctionID,
		Version:      spec.Version,
		Broker:       spec.Broker,
		Paths:        code.paths,
		Hidden:       log.hidden,
		OutputSchema: outputSchema.SchemaProperties,
		MaxState:     MaxStateBytes,
	}}, nil
}

// closeAll is for pipes and for files that were only read, which lose nothing if closing fails.
func closeAll[C io.Closer](all ...C) {
	for _, one := range all {
		_ = one.Close()
	}
}

func writeRunner(dir string) error {
	sources, err := fs.Sub(pythonSources, "python")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, sources)
}

// send ignores a failure, which means that the process is ending. The supervisor learns that from its exit.
func (p *python) send(message any) {
	p.writing.Lock()
	defer p.writing.Unlock()
	_ = json.NewEncoder(p.input).Encode(message)
}

func (p *python) watch(ctx context.Context) (failure string) {
	defer closeAll(p.input, p.output)
	// The pipes end with the process, unless it has a descendant that lives on.
	defer context.AfterFunc(ctx, func() {
		deadline := time.Now().Add(outputPatience)
		_ = errors.Join(p.input.SetDeadline(deadline), p.output.SetDeadline(deadline)) // They may be closed by now.
	})()
	p.send(p.spec)
	lines := bufio.NewScanner(p.output)
	lines.Buffer(nil, 4*MaxStateBytes)
	for lines.Scan() {
		var message fromPython
		if json.Unmarshal(lines.Bytes(), &message) != nil {
			continue // Something has printed before the runner began, such as a sitecustomize.py.
		}
		failure = cmp.Or(message.Failure, failure)
		if message.State != nil {
			p.send(toPython{Answer: new(message.State.answer(p.state))})
		}
		p.note(message)
	}
	p.note(fromPython{Failure: "ended"})
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return "the instance has asked for too large a state, or has too many metrics"
	}
	// A process closes its pipes a moment before it is gone, and a signal in that moment would hide its exit code.
	select {
	case <-ctx.Done():
	case <-time.After(outputPatience):
	}
	return failure
}

func (p *python) note(message fromPython) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hasFailed := message.Failure != ""
	p.isReady = (p.isReady || message.Ready) && !hasFailed
	if message.Report != nil {
		p.latest = *message.Report
	}
	if p.reported != nil && (message.Report != nil || hasFailed) {
		close(p.reported)
		p.reported = nil
	}
}

// report gives the previous counts if a call holds the interpreter for too long.
func (p *python) report(ctx context.Context) (Report, bool) {
	p.mu.Lock()
	if !p.isReady {
		p.mu.Unlock()
		return Report{}, false
	}
	mustAsk := p.reported == nil
	if mustAsk {
		p.reported = make(chan struct{})
	}
	reported := p.reported
	p.mu.Unlock()
	if mustAsk {
		p.send(toPython{Report: true})
	}
	select {
	case <-reported:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	latest := p.latest
	return Report{Metrics: latest.Metrics, Status: function.InstanceStatus{
		Received:         latest.Received,
		Processed:        latest.Processed,
		UserExceptions:   latest.UserExceptions,
		LatestUser:       latest.LatestUser,
		SystemExceptions: latest.SystemExceptions,
		LatestSystem:     latest.LatestSystem,
		LatencyMs:        *cmp.Or(latest.LatencyMs, new(api.Double)),
		LastInvocation:   *cmp.Or(latest.LastInvocation, new(int64)),
	}}, p.isReady
}
