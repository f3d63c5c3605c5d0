// Command testing measures what a broker of their own costs tests. bench/testing/run puts the wheel on its PATH.
//
// The cases take turns, so that they share whatever else the machine is doing.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
)

const (
	suiteRounds = 3
	resetTarget = 20 * time.Millisecond
	suiteTarget = 5 * time.Second
)

// timing is one case. Its before, if there is one, is not timed.
type timing struct {
	name       string
	before, do func() error
	samples    []time.Duration
}

func (t *timing) median() time.Duration {
	slices.Sort(t.samples)
	return t.samples[len(t.samples)/2]
}

func main() {
	rounds := flag.Int("rounds", 100, "how often each short case runs")
	flag.Parse()
	if err := run(max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(rounds int) (err error) {
	adminURL, stop, err := startBroker()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	library := &timing{name: "A broker in a Go test, started and closed", do: startInProcess}
	process := &timing{name: "pulsar-daemon version", do: command("pulsar-daemon", "version")}
	wrapped := &timing{name: "pulsar-daemon run -- true", do: command("pulsar-daemon", "run", "--", "true")}
	reset := &timing{
		name:   "reset, of 1,000 messages in 10 partitions",
		before: command("sh", "-c", fmt.Sprintf(fill, adminURL)),
		do:     func() error { return post(adminURL + "/pulsarkit/v1/test/reset") },
	}
	pytest := []string{"pytest", "-q", "-p", "no:cacheprovider", "suite.py"}
	shared := &timing{
		name: "200 pytest tests on one broker",
		do:   command("env", append([]string{"SHARED=1"}, pytest...)...),
	}
	clean := &timing{name: "200 pytest tests, each on a clean broker", do: command(pytest[0], pytest[1:]...)}
	if err := measure(rounds, library, process, wrapped, reset); err != nil {
		return err
	}
	if err := measure(suiteRounds, shared, clean); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name string, value any) { _, _ = fmt.Fprintf(table, "%s\t%v\n", name, value) } // Flush reports a failure.
	for _, t := range []*timing{library, process, wrapped, reset, shared, clean} {
		row(t.name, t.median().Round(100*time.Microsecond))
	}
	allowed := 2*library.median() + process.median()
	row("run, as a share of two brokers in Go and a process", share(wrapped.median(), allowed))
	row("reset, as a share of "+resetTarget.String(), share(reset.median(), resetTarget))
	row("The cost of clean brokers, as a share of "+suiteTarget.String(),
		share(clean.median()-shared.median(), suiteTarget))
	return table.Flush()
}

func share(part, whole time.Duration) string {
	return fmt.Sprintf("%.2f", float64(part)/float64(whole))
}

func measure(rounds int, cases ...*timing) error {
	for range rounds {
		for _, t := range cases {
			if t.before != nil {
				if err := t.before(); err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
			}
			start := time.Now()
			if err := t.do(); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			t.samples = append(t.samples, time.Since(start))
		}
	}
	return nil
}

func command(program string, args ...string) func() error {
	return func() error {
		child := exec.Command(program, args...)
		child.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
		if out, err := child.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}
}

// fill is a shell command that gives a reset something to delete.
const fill = `pulsar-admin --admin-url %[1]s topics create-partitioned-topic orders -p 10 &&
	seq 1000 | pulsar-client --url %[1]s produce orders --stdin`

// startInProcess does what pulsartest.Start and its cleanup do, which need a test.
func startInProcess() error {
	b, err := broker.Start(context.Background(), broker.Config{})
	if err != nil {
		return err
	}
	return b.Close()
}

func startBroker() (adminURL string, stop func() error, err error) {
	daemon := exec.Command("pulsar-daemon", "run")
	daemon.Stderr = os.Stderr
	stdin, inErr := daemon.StdinPipe()
	stdout, outErr := daemon.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return "", nil, err
	}
	if err := daemon.Start(); err != nil {
		return "", nil, err
	}
	stop = func() error { return errors.Join(stdin.Close(), daemon.Wait()) }
	var addresses struct{ WebServiceURL string }
	if err := json.NewDecoder(stdout).Decode(&addresses); err != nil {
		return "", nil, errors.Join(fmt.Errorf("read the broker's addresses: %w", err), stop())
	}
	return addresses.WebServiceURL, stop, nil
}

func post(url string) error {
	response, err := http.Post(url, "", nil)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
