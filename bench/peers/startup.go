package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// This file has the cases that time whole processes, and those of an idle broker.

const (
	// quickRuns is how often a command of milliseconds runs for each time that a JVM does.
	quickRuns   = 30
	manyTopics  = 10_000
	storedBytes = 2 << 30
	// idleTime covers a round of the broker's checks of every topic.
	idleTime = 65 * time.Second
)

// timing is a step that times a command.
func (b *bench) timing(work, column string, command func() *exec.Cmd) func(int) error {
	return func(int) error {
		took, err := timed(command())
		b.add(work, column, took)
		return err
	}
}

// commands sends every tool to the bundled broker, so that only the tools differ.
func (b *bench) commands() error {
	list := []string{"pulsar-admin", "--admin-url", b.ours.adminURL, "tenants", "list"}
	produce := []string{"pulsar-client", "--url", b.ours.url, "produce", "one", "-m", "hello"}
	empty, err := b.buildProgram("empty", emptySource)
	request, failure := b.buildProgram("request", requestSource)
	if err := errors.Join(err, failure); err != nil {
		return err
	}
	tenants := b.ours.adminURL + "/admin/v2/tenants"
	inNewDirectory := func() *exec.Cmd {
		dir := filepath.Join(b.dir, "embedded-"+rand.Text())
		return b.ours.command("pulsar-client", "--embedded="+dir, "produce", "one", "-m", "hello")
	}
	quick := []func(int) error{
		b.timing(emptyProgram, floor, func() *exec.Cmd { return exec.Command(empty) }),
		b.timing(embeddedProduce, ours, inNewDirectory),
		b.timing(adminCommand, ours, func() *exec.Cmd { return b.ours.command(list...) }),
		b.timing(adminCommand, floor, func() *exec.Cmd { return exec.Command("curl", "-sf", tenants) }),
		b.timing(oneRequest, floor, func() *exec.Cmd { return exec.Command(request, tenants) }),
		b.timing(produceCommand, ours, func() *exec.Cmd { return b.ours.command(produce...) }),
	}
	var steps []func(int) error
	for range quickRuns {
		steps = append(steps, quick...)
	}
	if !b.isAlone && !b.isQuick {
		steps = append(steps,
			b.timing(adminCommand, apache, func() *exec.Cmd { return b.pulsars[1].command(list...) }),
			b.timing(produceCommand, apache, func() *exec.Cmd { return b.pulsars[1].command(produce...) }))
	}
	return b.inTurns(append(steps, func(int) error {
		result := testing.Benchmark(startAndClean)
		if result.N == 0 {
			return errors.New("pulsartest.Start has failed")
		}
		b.add(testStart, ours, millis(result.T)/float64(result.N))
		return nil
	})...)
}

// These are the least that a Go program can cost, and the least that one which asks a server can.
const (
	emptySource   = `package main; func main() {}`
	requestSource = `package main; import ("net/http"; "os")
		func main() { if _, err := http.Get(os.Args[1]); err != nil { panic(err) } }`
)

// buildProgram returns the program's path.
func (b *bench) buildProgram(name, text string) (string, error) {
	source := filepath.Join(b.dir, name+".go")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		return "", err
	}
	return filepath.Join(b.dir, "bin", name), rig.Build(b.dir, source)
}

// scoped runs its clean-ups when it is told to, not when the benchmark ends.
type scoped struct {
	*testing.B
	cleanUps []func()
}

func (s *scoped) Cleanup(cleanUp func()) { s.cleanUps = append(s.cleanUps, cleanUp) }

func startAndClean(b *testing.B) {
	b.Helper()
	for range b.N {
		s := &scoped{B: b}
		pulsartest.Start(s)
		for i := len(s.cleanUps) - 1; i >= 0; i-- {
			s.cleanUps[i]()
		}
	}
}

// starts runs last, with the other brokers stopped, since a JVM's start takes both cores.
func (b *bench) starts() error {
	if err := b.stopAll(); err != nil {
		return err
	}
	full, err := b.newPulsar(ours)
	if err == nil && !b.isQuick {
		err = b.fill(full)
	}
	if err != nil {
		return err
	}
	startOnce := func(work string, s *server) error {
		took, err := s.start()
		b.add(work, s.name, took)
		return errors.Join(err, s.stop())
	}
	startNew := func(name string, settings ...string) error {
		s, err := b.newPulsar(name, settings...)
		b.started = b.started[:len(b.started)-1] // Its ports are free again at once.
		return errors.Join(err, startOnce(emptyStart, s))
	}
	return b.inTurns(func(int) (err error) {
		for range quickRuns / 3 {
			err = errors.Join(err, startNew(ours))
			if !b.isQuick {
				err = errors.Join(err, startOnce(fullStart, full))
			}
		}
		if !b.isAlone && !b.isQuick {
			err = errors.Join(err, startNew(apache, "journalSyncData=true"))
		}
		return err
	})
}

// fill leaves a stopped broker with a backlog on each of many topics.
func (b *bench) fill(s *server) error {
	if _, err := s.start(); err != nil {
		return err
	}
	for i := range manyTopics {
		if err := put(s, fmt.Sprintf("many-%d/subscription/s", i)); err != nil {
			return err
		}
	}
	// Large messages stand in for batches.
	const size = 64 << 10
	_, err := b.perf(s, "produce many -t %d -db -o 200 -s %d -m %d", manyTopics, size, storedBytes/size)
	return errors.Join(err, s.stop(), settle())
}

func put(s *server, path string) error {
	request, err := http.NewRequest(http.MethodPut, s.adminURL+"/admin/v2/persistent/public/default/"+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusNoContent {
		err = fmt.Errorf("PUT %s: %s", path, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// idle runs first, while no broker has had any work.
func (b *bench) idle() error {
	if b.isQuick {
		return b.idleBriefly()
	}
	many, err := b.newPulsar(ours)
	if err == nil {
		_, err = many.start()
	}
	for i := 0; i < manyTopics && err == nil; i++ {
		err = put(many, fmt.Sprint("idle-", i))
	}
	if err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	works := map[*server]string{many: idleMany}
	before := map[*server]time.Duration{}
	for _, s := range append(b.nats, b.pulsars...) {
		works[s] = idleEmpty
	}
	for s := range works {
		var failure error
		before[s], failure = s.cpu()
		err = errors.Join(err, failure)
	}
	time.Sleep(idleTime)
	for s, work := range works {
		after, failure := s.cpu()
		memoryErr := b.addMemory(work, s)
		b.add(work+busy, s.name, 100*(after-before[s]).Seconds()/idleTime.Seconds())
		err = errors.Join(err, failure, memoryErr)
	}
	return errors.Join(err, many.stop())
}

// idleBriefly has the memory alone, which needs no minute of waiting.
func (b *bench) idleBriefly() error {
	time.Sleep(5 * time.Second)
	return each(slices.Concat(b.nats, b.pulsars), func(s *server, _ int) error {
		return b.addMemory(idleEmpty, s)
	})(0)
}

// addMemory also notes what is left without the pages of the program's own file.
func (b *bench) addMemory(work string, s *server) error {
	field := "VmRSS"
	if s.name == apache || s.name == apacheLoose {
		field = "Pss" // The JVM maps its heap three times, and VmRSS counts each.
	}
	resident, err := rig.Megabytes(s.pid, field)
	anonymous, failure := rig.Megabytes(s.pid, "RssAnon")
	b.add(work+memory, s.name, resident)
	b.add(work+ownMemory, s.name, anonymous)
	return errors.Join(err, failure)
}
