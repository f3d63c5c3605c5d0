// Command peers measures pulsarkit beside Apache Pulsar, NATS JetStream, curl and the bare disk,
// and prints the ratios that are its targets.
// It fails if one is missed. All brokers run throughout, and take turns in each round,
// so they share whatever else the machine is doing. bench/peers/run starts it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

// bench is one run.
type bench struct {
	dir     string
	rounds  int
	length  time.Duration
	isAlone bool
	// isQuick leaves out the cases that no target needs, and those that take minutes to set up.
	isQuick bool

	ours          *server
	pulsars, nats []*server
	started       []*server
	rows          []string
	samples       map[cell][]float64
}

// group is cases that share their set-up.
type group struct {
	name string
	run  func(*bench) error
}

func main() {
	b := &bench{samples: map[cell][]float64{}}
	testing.Init() // testing.Benchmark reads its flags.
	flags := flag.NewFlagSet("peers", flag.ExitOnError)
	flags.IntVar(&b.rounds, "rounds", 3, "how often each case runs; the median counts")
	seconds := flags.Float64("seconds", 3, "how long each load is measured")
	flags.BoolVar(&b.isAlone, "alone", false, "leave out the other brokers")
	flags.BoolVar(&b.isQuick, "quick", false, "take under three minutes, with fewer cases and loads of one second")
	chart := flags.String("chart", "", "an SVG file to draw the ratios to Apache Pulsar into")
	only := flags.String(
		"only",
		"",
		"a pattern for the groups to run: idle, commands, publish, small, latency, drain, library, start",
	)
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	b.length = time.Duration(*seconds * float64(time.Second))
	if b.isQuick {
		b.length = min(b.length, time.Second)
	}
	rig.Main(func(dir string) error {
		b.dir = dir
		wanted, err := regexp.Compile(*only)
		if err != nil {
			return err
		}
		err = errors.Join(b.run(wanted), b.stopAll())
		if err == nil && *chart != "" {
			err = b.drawChart(*chart)
		}
		return errors.Join(err, b.report(os.Stdout))
	})
}

func (b *bench) run(wanted *regexp.Regexp) error {
	if err := b.startPeers(); err != nil {
		return err
	}
	for _, g := range []group{
		{"idle", (*bench).idle},
		{"commands", (*bench).commands},
		{"publish", (*bench).publish},
		{"small", (*bench).inAndOut},
		{"latency", (*bench).latency},
		{"drain", (*bench).drain},
		{"library", (*bench).library},
		{"start", (*bench).starts},
	} {
		if wanted.MatchString(g.name) {
			fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), g.name)
			if err := g.run(b); err != nil {
				return fmt.Errorf("%s: %w", g.name, err)
			}
		}
	}
	return nil
}

// inTurns runs the steps one after the other, round after round.
func (b *bench) inTurns(steps ...func(round int) error) error {
	for round := range b.rounds {
		for _, step := range steps {
			if err := step(round); err != nil {
				return err
			}
		}
	}
	return nil
}

// each is a step that does the same on several servers.
func each(servers []*server, work func(s *server, round int) error) func(int) error {
	return func(round int) error {
		for _, s := range servers {
			if err := work(s, round); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return nil
	}
}
