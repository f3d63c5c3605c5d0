package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// The rows, and what follows those that have several figures.
const (
	adminCommand    = "tenants list, ms (bare: curl)"
	produceCommand  = "produce one message, ms"
	embeddedProduce = "--embedded produce, new directory, ms"
	emptyProgram    = "an empty Go program, ms"
	oneRequest      = "a Go program that makes one request, ms"
	small           = "100 bytes batched, in and out at once"
	emptyStart      = "start, new directory, ms"
	fullStart       = "start, 10,000 topics and 2 GiB, ms"
	testStart       = "pulsartest.Start and clean-up, ms"
	idleEmpty       = "idle"
	idleMany        = "idle, 10,000 topics"
	batched         = "publish batched"
	spread          = "publish batched, 1,000 topics"
	pipelined       = "publish unbatched"
	oneByOne        = "one publish at a time, median ms"
	tail            = "end to end at 10,000/s, p99 ms"

	perSecond = ", messages/s"
	byLibrary = ", pulsar-client-go"
	brokerCPU = ", broker µs"
	clientCPU = ", client µs"
	memory    = ", resident MB"
	ownMemory = ", anonymous MB"
	busy      = ", % of a core"
)

type cell struct{ row, column string }

func (b *bench) add(row, column string, value float64) {
	if !slices.Contains(b.rows, row) {
		b.rows = append(b.rows, row)
	}
	b.samples[cell{row, column}] = append(b.samples[cell{row, column}], value)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// rounded keeps three digits.
func rounded(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It is a number.
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// asRatio writes a small ratio as a fraction.
func asRatio(ratio float64) string {
	if ratio > 0 && ratio < 0.5 {
		return "1/" + rounded(1/ratio)
	}
	return rounded(ratio)
}

func (b *bench) report(out io.Writer) error {
	columns := []string{ours, apache, apacheLoose, nats, natsLoose, floor}
	lines := []string{"median of each\t" + strings.Join(columns, "\t")}
	for _, row := range b.rows {
		line := row
		for _, column := range columns {
			line += "\t" + rounded(median(b.samples[cell{row, column}]))
		}
		lines = append(lines, line)
	}
	lines = append(lines, "", "ours\tdivided by\tis\tin the rounds\ttarget\t")
	missed := 0
	for _, t := range targets() {
		line, isMissed := b.judge(t)
		if line != "" {
			lines = append(lines, line)
		}
		if isMissed {
			missed++
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(lines, "\n"))
	if missed > 0 {
		err = errors.Join(err, fmt.Errorf("%d targets are missed", missed))
	}
	return errors.Join(err, table.Flush())
}
