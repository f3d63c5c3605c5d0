package lag

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// AddTrends compares the rows with those of an earlier report.
func (r Report) AddTrends(earlier Report) {
	type key struct{ topic, subscription string }
	before := map[key]int64{}
	for _, row := range earlier.Rows {
		before[key{row.Topic, row.Subscription}] = row.Messages
	}
	for i := range r.Rows {
		row := &r.Rows[i]
		messages, wasThere := before[key{row.Topic, row.Subscription}]
		if !wasThere {
			continue
		}
		trend := float64(row.Messages-messages) / r.At.Sub(earlier.At).Seconds()
		row.Trend = &trend
		if trend < 0 && row.Messages > 0 {
			row.DrainsIn = int64(math.Ceil(float64(row.Messages) / -trend))
		}
	}
}

// Stable returns the report without what differs from run to run.
func (r Report) Stable() Report {
	r.Rows = slices.Clone(r.Rows)
	for i := range r.Rows {
		row := &r.Rows[i]
		row.OldestAge = 0
		row.Unacked = 0
		generated := []string{row.Subscription}
		row.Subscription = output.StableClientName(row.Subscription)
		row.Consumers = slices.Clone(row.Consumers)
		for j, consumer := range row.Consumers {
			generated = append(generated, consumer.Name)
			row.Consumers[j] = Consumer{Name: output.StableClientName(consumer.Name), Address: output.StableAddress}
		}
		for _, name := range generated {
			row.Explanation = strings.ReplaceAll(row.Explanation, name, output.StableClientName(name))
			row.Command = strings.ReplaceAll(row.Command, name, output.StableClientName(name))
		}
	}
	return r
}

// Table has a line for each row and for each of its consumers, and then the advice. A width of 0 is no limit.
func (r Report) Table(width int, showsTrends bool) string {
	header := strings.Fields("TOPIC SUBSCRIPTION MESSAGES OLDEST UNACKED DELAYED REASON")
	if showsTrends {
		header = append(header, "TREND/S", "DRAINS_IN")
	}
	var cells [][]string
	for _, row := range r.Rows {
		cells = append(cells, row.cells()[:len(header)])
	}
	fit := output.Fit{
		Width: width,
		Names: []string{"TOPIC", "SUBSCRIPTION"},
		Spare: []string{"DELAYED", "UNACKED", "OLDEST"},
	}
	lines := slices.Collect(strings.Lines(fit.Columns(header, cells)))
	var text strings.Builder
	text.WriteString(lines[0])
	for i, row := range r.Rows {
		text.WriteString(lines[i+1])
		for _, c := range row.Consumers {
			line := fmt.Sprintf("  %s at %s: %d unacked, room for %d", c.Name, c.Address, c.Unacked, c.Permits)
			text.WriteString(output.Printable(line) + "\n")
		}
	}
	r.writeNotes(&text)
	return text.String()
}

func (row Row) cells() []string {
	messages := strconv.FormatInt(row.Messages, 10)
	if row.IsEstimate {
		messages = "~" + messages
	}
	var oldest, trend, drainsIn string
	if row.Messages > 0 {
		oldest = length(row.OldestAge)
	}
	if row.Trend != nil {
		trend = fmt.Sprintf("%+.1f", *row.Trend)
	}
	if row.DrainsIn > 0 {
		drainsIn = length(row.DrainsIn)
	}
	return []string{
		shortName(row.Topic), row.Subscription, messages, oldest, strconv.FormatInt(row.Unacked, 10),
		strconv.FormatInt(row.Delayed, 10), string(row.Reason), trend, drainsIn,
	}
}

// shortName leaves out the namespace, which all rows share, and the usual domain.
func shortName(full string) string {
	topic, err := names.ParseTopic(full)
	if err != nil || !topic.IsPersistent() {
		return full
	}
	return topic.Local
}

// length keeps the two largest units.
func length(seconds int64) string {
	const hour, day = 3600, 24 * 3600
	switch {
	case seconds >= day:
		return fmt.Sprintf("%dd%dh", seconds/day, seconds%day/hour)
	case seconds >= hour:
		return fmt.Sprintf("%dh%dm", seconds/hour, seconds%hour/60)
	}
	return (time.Duration(seconds) * time.Second).String()
}

// writeNotes explains each reason once, by the row that is furthest behind for it.
func (r Report) writeNotes(text *strings.Builder) {
	var notes []note
	add := func(cause, subject string, advice Advice) {
		at := slices.IndexFunc(notes, func(n note) bool { return n.cause == cause })
		if at >= 0 {
			notes[at].others++
		} else {
			notes = append(notes, note{cause: cause, subject: subject, Advice: advice})
		}
	}
	for _, row := range r.Rows {
		if row.Explanation != "" {
			add(string(row.Reason), row.Subscription+" on "+shortName(row.Topic), row.Advice)
		}
	}
	for _, block := range r.Blocks {
		add(block.Cause, "the producers of "+shortName(block.Topic), block.Advice)
	}
	for _, n := range notes {
		if n.others > 0 {
			n.subject += fmt.Sprintf(", and %d more", n.others)
		}
		sentence := fmt.Sprintf("%s (%s): %s", n.cause, n.subject, n.Explanation)
		fmt.Fprintf(text, "\n%s\n  %s\n", output.Printable(sentence), output.Printable(n.Command))
	}
	if slices.ContainsFunc(r.Rows, func(row Row) bool { return row.IsEstimate }) {
		text.WriteString("\nA count with ~ is an estimate, from the usual size of the topic's batches.\n")
	}
}

type note struct {
	cause, subject string
	Advice
	others int
}
