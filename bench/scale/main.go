// Command scale loads a broker with many topics, connections or messages, or with clients that behave badly, and fails
// if a figure is above its limit. Each case runs at a tenth of its size too, so that growth shows as a ratio.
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

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

func main() {
	only := flag.String("case", "", "run only the cases with these names, with commas between them")
	flag.Parse()
	chosen := slices.DeleteFunc(cases(), func(c scaleCase) bool {
		return *only != "" && !slices.Contains(strings.Split(*only, ","), c.name)
	})
	rig.Main(func(dir string) (err error) {
		if len(chosen) == 0 {
			return fmt.Errorf("no case is named %q", *only)
		}
		for _, c := range chosen {
			err = errors.Join(err, c.compare(dir))
		}
		return err
	})
}

type scaleCase struct {
	name     string
	size     int
	settings []string
	columns  []column
	// measure is given a running broker, and returns a figure for each column.
	measure func(*session) ([]float64, error)
}

type column struct {
	name string
	// most is the limit at the full size, or 0 if there is none.
	most float64
}

func (c scaleCase) compare(dir string) error {
	small, err := c.run(dir, c.size/10)
	if err != nil {
		return err
	}
	large, err := c.run(dir, c.size)
	if err != nil {
		return err
	}
	var misses []error
	rows := []string{fmt.Sprintf("%s\t%d\t%d\tratio\tlimit", c.name, c.size/10, c.size)}
	for i, column := range c.columns {
		row := fmt.Sprintf("  %s\t%.2f\t%.2f\t%.1f\t", column.name, small[i], large[i], large[i]/small[i])
		if column.most > 0 {
			row += fmt.Sprint(column.most)
		}
		if column.most > 0 && large[i] > column.most {
			misses = append(misses, fmt.Errorf("%s: %s is above %v", c.name, column.name, column.most))
		}
		rows = append(rows, row)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err = fmt.Fprintln(table, strings.Join(rows, "\n"))
	return errors.Join(err, table.Flush(), errors.Join(misses...))
}

func (c scaleCase) run(dir string, size int) ([]float64, error) {
	broker, err := rig.NewBroker(dir, c.settings...)
	if err != nil {
		return nil, err
	}
	if err := broker.Start(); err != nil {
		return nil, err
	}
	s := &session{Broker: broker, size: size}
	figures, err := c.measure(s)
	s.close()
	if err := errors.Join(err, broker.Kill(), os.RemoveAll(broker.Home)); err != nil {
		return nil, fmt.Errorf("%s of size %d: %w", c.name, size, err)
	}
	return figures, nil
}
