package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// This file has the cases in which pulsar-client perf loads a Pulsar broker, with messages of 1 KiB.

const (
	messageSize = 1024
	// outstanding is what perf has on their way by default.
	outstanding = 10_000
	smallSize   = 100
)

// jvmWarmUp is for each kind of load, before the first is measured.
func (b *bench) jvmWarmUp() time.Duration {
	if b.isQuick {
		return 2 * time.Second
	}
	return 6 * time.Second
}

// outcome is one run of perf. The processor times are for each message, and include the client's set-up.
type outcome struct {
	Messages          float64
	MessagesPerSecond float64
	LatencyMillis     struct{ P50, P99 float64 }

	brokerMicros, clientMicros float64
}

func (b *bench) client(s *server, line string, args ...any) *exec.Cmd {
	words := strings.Fields(fmt.Sprintf(line, args...))
	command := b.ours.command(append([]string{"pulsar-client", "--url", s.url}, words...)...)
	// The load takes less of the cores that it shares with the broker.
	command.Env = append(command.Environ(), "GOGC=400")
	return command
}

func (b *bench) perf(s *server, line string, args ...any) (o outcome, err error) {
	command := b.client(s, "perf "+line+" --output json", args...)
	before, err := s.cpu()
	out, failure := command.Output()
	after, cpuErr := s.cpu()
	if exit, ok := errors.AsType[*exec.ExitError](failure); ok {
		failure = fmt.Errorf("%s: %w\n%s", command, failure, exit.Stderr)
	}
	if err := errors.Join(err, failure, cpuErr); err != nil {
		return o, err
	}
	err = json.Unmarshal(out, &o)
	o.brokerMicros = millis(after-before) * 1000 / o.Messages
	o.clientMicros = millis(command.ProcessState.UserTime()+command.ProcessState.SystemTime()) * 1000 / o.Messages
	return o, err
}

func (b *bench) addLoad(s *server, work string, o outcome) {
	b.add(work+perSecond, s.name, o.MessagesPerSecond)
	b.add(work+brokerCPU, s.name, o.brokerMicros)
	b.add(work+clientCPU, s.name, o.clientMicros)
}

// warmUp gives each JVM the time to compile what a load runs.
func (b *bench) warmUp(lines ...string) error {
	return each(b.pulsars[1:], func(s *server, _ int) (err error) {
		for _, line := range lines {
			_, failure := b.perf(s, line+" -time %s", b.jvmWarmUp())
			err = errors.Join(err, failure)
		}
		return err
	})(0)
}

func (b *bench) publish() error {
	loads := []struct{ work, line string }{
		{batched, "produce batched"},
		{spread, "produce spread -t 1000 -b 20ms -o 20000"},
		{pipelined, "produce pipelined -db"},
	}
	var steps []func(int) error
	for _, load := range loads {
		if b.isQuick && load.work == spread {
			continue
		}
		_, err := b.perf(b.ours, load.line+" -m 1") // It creates the topics.
		if err = errors.Join(err, b.warmUp(load.line)); err != nil {
			return err
		}
		steps = append(steps, each(b.pulsars, func(s *server, _ int) error {
			o, err := b.perf(s, load.line+" -time %s", b.length)
			if load.work == spread { // Connecting 1,000 producers would be in the processor times.
				b.add(spread+perSecond, s.name, o.MessagesPerSecond)
			} else {
				b.addLoad(s, load.work, o)
			}
			return errors.Join(err, settle())
		}))
	}
	return b.inTurns(append(steps, each(b.nats, b.pipelineToNATS), b.streamToDisk)...)
}

// settle writes out what a broker that does not sync has left in the page cache,
// so that the next one does not pay for it.
func settle() error { return exec.Command("sync").Run() }

// inAndOut counts the small messages that a consumer gets while a producer sends as many as it can.
func (b *bench) inAndOut() error {
	measure := func(s *server, length time.Duration) (outcome, error) {
		topic := fmt.Sprint("small-", time.Now().UnixNano())
		if err := b.subscribe(s, topic, "sub"); err != nil {
			return outcome{}, err
		}
		const warmUp = time.Second / 2
		produced := make(chan error)
		go func() {
			_, err := b.perf(s, "produce %s -s %d -bm 1000 -o 100000 -time %s", topic, smallSize, length+2*warmUp)
			produced <- err
		}()
		o, err := b.perf(s, "consume %s -q 100000 --warmup-time %s -time %s", topic, warmUp, length)
		return o, errors.Join(err, <-produced, settle())
	}
	for _, s := range b.syncing()[1:] {
		if _, err := measure(s, b.jvmWarmUp()); err != nil {
			return err
		}
	}
	return b.inTurns(each(b.syncing(), func(s *server, _ int) error {
		o, err := measure(s, b.length)
		b.add(small+perSecond, s.name, o.MessagesPerSecond)
		return err
	}))
}

func (b *bench) latency() error {
	const single = "produce single -o 1"
	if err := b.warmUp(single); err != nil {
		return err
	}
	oneAtATime := each(b.pulsars, func(s *server, _ int) error {
		o, err := b.perf(s, single+" -time %s", b.length)
		b.add(oneByOne, s.name, o.LatencyMillis.P50)
		return err
	})
	endToEnd := func(warmUp time.Duration) func(*server, int) error {
		return func(s *server, _ int) error {
			p99, err := b.endToEnd(s, warmUp)
			b.add(tail, s.name, p99)
			return errors.Join(err, settle())
		}
	}
	for _, s := range b.pulsars[1:] {
		if _, err := b.endToEnd(s, b.jvmWarmUp()); err != nil {
			return err
		}
	}
	return b.inTurns(oneAtATime, each(b.nats, b.singlesToNATS), b.singlesToDisk, each(b.pulsars, endToEnd(b.length/3)))
}

// endToEnd returns the 99th percentile from a send to its receipt by a consumer, at 10,000 unbatched messages a second.
func (b *bench) endToEnd(s *server, warmUp time.Duration) (float64, error) {
	topic := fmt.Sprint("tail-", time.Now().UnixNano())
	if err := b.subscribe(s, topic, "sub"); err != nil {
		return 0, err
	}
	produced := make(chan error)
	go func() {
		_, err := b.perf(s, "produce %s -db -r 10000 -time %s", topic, warmUp+b.length+time.Second/2)
		produced <- err
	}()
	o, err := b.perf(s, "consume %s --warmup-time %s -time %s", topic, warmUp, b.length)
	return o.LatencyMillis.P99, errors.Join(err, <-produced)
}

func (b *bench) subscribe(s *server, topic, subscription string) error {
	words := []string{"pulsar-admin", "--admin-url", s.adminURL, "topics", "create-subscription", topic}
	_, err := timed(b.ours.command(append(words, "-s", subscription)...))
	return err
}

func subscriptionTypes() []string { return []string{"Exclusive", "Failover", "Shared", "Key_Shared"} }

func (b *bench) drainedTypes() []string {
	if b.isQuick {
		return []string{"Exclusive", "Shared"}
	}
	return subscriptionTypes()
}

func drained(form, kind string) string { return "drain " + form + ", " + kind }

type backlog struct {
	form, flags string
	messages    int
}

func (b *bench) backlogs() []backlog {
	if b.isQuick {
		return []backlog{{"batched", "", 500_000}}
	}
	return []backlog{{"batched", "", 1_000_000}, {"unbatched", "-db --num-keys 1000", 100_000}}
}

// drain has the brokers that sync. Each run has a subscription of its own to one backlog,
// and the first of each type is the warm-up.
func (b *bench) drain() error {
	brokers := b.syncing()
	for _, backlog := range b.backlogs() {
		topic := "backlog-" + backlog.form
		consume := func(kind string, isCounted bool) func(int) error {
			return each(brokers, func(s *server, round int) error {
				if !isCounted {
					round = b.rounds
				}
				const line = "consume %s -ss %s%d -st %[2]s -m %[4]d -q 5000"
				o, err := b.perf(s, line, topic, kind, round, backlog.messages)
				if isCounted {
					b.addLoad(s, drained(backlog.form, kind), o)
				}
				return err
			})
		}
		err := each(brokers, func(s *server, _ int) (err error) {
			for _, kind := range b.drainedTypes() {
				for round := range b.rounds + 1 {
					err = errors.Join(err, b.subscribe(s, topic, kind+strconv.Itoa(round)))
				}
			}
			_, failure := b.perf(s, "produce %s %s -m %d", topic, backlog.flags, backlog.messages)
			return errors.Join(err, failure, settle())
		})(0)
		var steps []func(int) error
		for _, kind := range b.drainedTypes() {
			if err == nil {
				err = consume(kind, false)(0)
			}
			steps = append(steps, consume(kind, true))
		}
		if backlog.form == "batched" {
			steps = append(steps, b.fileToSocket)
		}
		if err == nil {
			err = b.inTurns(steps...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
