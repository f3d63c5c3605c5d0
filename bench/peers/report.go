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
	adminCommand   = "tenants list, ms (bare: curl)"
	produceCommand = "produce one message, ms"
	emptyStart     = "start, new directory, ms"
	fullStart      = "start, 10,000 topics and 2 GiB, ms"
	testStart      = "pulsartest.Start and clean-up, ms"
	idleEmpty      = "idle"
	idleMany       = "idle, 10,000 topics"
	batched        = "publish batched"
	spread         = "publish batched, 1,000 topics"
	pipelined      = "publish unbatched"
	oneByOne       = "one publish at a time, median ms"
	tail           = "end to end at 10,000/s, p99 ms"

	perSecond = ", messages/s"
	replayed  = ", replayed frames, messages/s"
	brokerCPU = ", broker µs"
	clientCPU = ", client µs"
	memory    = ", PSS MB"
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

// target compares one of our figures with another figure, or with 1 if there is none.
type target struct {
	row         string
	against     cell
	least, most float64
}

func targets() []target {
	atLeast := func(row, column string, ratio float64) target {
		return target{row, cell{row, column}, ratio, math.Inf(1)}
	}
	atMost := func(row, column string, ratio float64) target { return target{row, cell{row, column}, 0, ratio} }
	all := []target{
		atMost(adminCommand, apache, 1.0/500), atMost(adminCommand, floor, 1), atMost(produceCommand, apache, 1.0/200),
		atMost(emptyStart, apache, 1.0/500), {fullStart, cell{emptyStart, ours}, 0, 2}, {row: testStart, most: 20},
		{row: idleEmpty + memory, most: 20}, {row: idleEmpty + busy, most: 0.2}, {row: idleMany + memory, most: 30},
	}
	for _, work := range []string{batched + perSecond, spread + perSecond, batched + replayed} {
		all = append(all, atLeast(work, apache, 2), atLeast(work, apacheLoose, 1), target{work, cell{batched + perSecond, floor}, 0.7, math.Inf(1)})
	}
	all = append(all, atLeast(pipelined+perSecond, apache, 3), atLeast(pipelined+perSecond, nats, 10), atLeast(pipelined+replayed, apache, 3),
		atMost(batched+brokerCPU, apache, 1.0/3), atMost(pipelined+brokerCPU, apache, 1.0/3),
		atMost(oneByOne, apache, 0.2), atMost(oneByOne, floor, 3), atMost(oneByOne, nats, 1), atMost(tail, apache, 0.2))
	for _, form := range []string{"batched", "unbatched"} {
		for _, kind := range subscriptionTypes() {
			all = append(all, atLeast(drained(form, kind)+perSecond, apache, 4), atMost(drained(form, kind)+brokerCPU, apache, 0.2))
		}
	}
	return all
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
	lines = append(lines, "", "ours\tdivided by\tis\ttarget\t")
	for _, t := range targets() {
		value, format, by := median(b.samples[cell{t.row, ours}]), rounded, t.against.column
		if t.against != (cell{}) {
			value, format = value/median(b.samples[t.against]), asRatio
		}
		if by == ours {
			by = t.against.row
		}
		bound, verdict := "at most "+format(t.most), "met"
		if t.least > 0 {
			bound = "at least " + format(t.least)
		}
		if value < t.least || value > t.most {
			verdict = "MISSED"
		}
		if !math.IsNaN(value) {
			lines = append(lines, strings.Join([]string{t.row, by, format(value), bound, verdict}, "\t"))
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(lines, "\n"))
	return errors.Join(err, table.Flush())
}
