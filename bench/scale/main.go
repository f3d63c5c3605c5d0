// Command scale loads a broker with many topics, connections, messages, delayed messages or acknowledgement holes, kills it,
// and checks that all of it is back. Each case runs at a tenth of its size too, so that growth shows as a ratio.
// Run it from the repository's root, on Linux: go run ./bench/scale
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

// mostMegabytes is the resident memory that no case may exceed.
const mostMegabytes = 250

func main() {
	only := flag.String("case", "", "run only the case with this name")
	flag.Parse()
	rig.Main(func(dir string) (err error) {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, "case\tsize\tload, s\tpeak RSS, MB\trestart, ms\tcheck, s\tpeak RSS after it, MB") // Flush reports a failure.
		for _, c := range slices.DeleteFunc(cases(), func(c scaleCase) bool { return *only != "" && c.name != *only }) {
			err = errors.Join(err, c.compare(dir, table))
		}
		return errors.Join(err, table.Flush())
	})
}

// scaleCase leaves the broker loaded, with its clients connected until it has been measured.
type scaleCase struct {
	name        string
	size        int
	settings    []string
	load, check func(*session) error
}

// figures are in the order of the table's columns.
type figures [5]float64

func (c scaleCase) compare(dir string, table *tabwriter.Writer) error {
	var results [2]figures
	for i, size := range []int{c.size / 10, c.size} {
		var err error
		if results[i], err = c.measure(dir, size); err != nil {
			return fmt.Errorf("%d %s: %w", size, c.name, err)
		}
	}
	rows := []string{fmt.Sprint(c.name, "\t", c.size/10), fmt.Sprint(c.name, "\t", c.size), "\tratio"}
	for column := range results[0] {
		small, large := results[0][column], results[1][column]
		for i, value := range []float64{small, large, large / small} {
			rows[i] += fmt.Sprintf("\t%.1f", value)
		}
	}
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil || max(results[1][1], results[1][4]) <= mostMegabytes {
		return err
	}
	return fmt.Errorf("%s took more than %d MB", c.name, mostMegabytes)
}

func (c scaleCase) measure(dir string, size int) (f figures, err error) {
	broker, err := rig.NewBroker(dir, append(c.settings, "brokerDeleteInactiveTopicsEnabled=false")...)
	if err != nil {
		return f, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(broker.Home)) }()
	if _, f[0], f[1], err = life(broker, size, c.load); err == nil {
		f[2], f[3], f[4], err = life(broker, size, c.check)
	}
	return f, err
}

// life starts the broker, does the work, and kills it.
func life(broker *rig.Broker, size int, work func(*session) error) (startMillis, workSeconds, megabytes float64, err error) {
	begun := time.Now()
	if err := broker.Start(); err != nil {
		return 0, 0, 0, err
	}
	s, started := &session{Broker: broker, size: size}, time.Now()
	err = work(s)
	workSeconds = time.Since(started).Seconds()
	time.Sleep(time.Second) // The last acknowledgements are saved by then.
	megabytes, failure := broker.PeakMegabytes()
	s.close() // Else they would connect to the next broker.
	err = errors.Join(err, failure, broker.Kill())
	return started.Sub(begun).Seconds() * 1000, workSeconds, megabytes, err
}
