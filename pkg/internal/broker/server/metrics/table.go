// Package metrics writes a broker's figures in Prometheus's text format, under Apache Pulsar's names.
//
// In that format the samples of one family must stand together, and each repeats its labels. So the text is many times
// larger than the figures, and is only made as it is sent.
package metrics

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// family is one metric, and how to read it from a row of its table.
type family[T any] struct {
	name, help string
	// value returns a number.
	value func(T) any
}

// table is the families that share their labels.
type table[T any] struct {
	families []family[T]
	labels   []string
	// columns has, for each family, a line with its value in each row.
	columns [][]byte
}

func newTable[T any](families ...[]family[T]) *table[T] {
	all := slices.Concat(families...)
	return &table[T]{families: all, columns: make([][]byte, len(all))}
}

func (t *table[T]) add(labels string, row T) {
	t.labels = append(t.labels, labels)
	for i, f := range t.families {
		t.columns[i] = fmt.Appendln(t.columns[i], f.value(row))
	}
}

// write leaves a failure for the writer's Flush to report.
func (t *table[T]) write(w *bufio.Writer) {
	for i := 0; i < len(t.families) && len(t.labels) > 0; i++ {
		f := t.families[i]
		kind := "gauge"
		if strings.HasSuffix(f.name, "_total") {
			kind = "counter"
		}
		_, _ = fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", f.name, f.help, f.name, kind)
		row := 0
		for value := range bytes.Lines(t.columns[i]) {
			_, _ = w.WriteString(f.name)
			_ = w.WriteByte('{')
			_, _ = w.WriteString(t.labels[row])
			_, _ = w.WriteString("} ")
			_, _ = w.Write(value)
			row++
		}
	}
}

// of lets families read a part of a row.
func of[T, Part any](families []family[Part], part func(T) Part) []family[T] {
	adapted := make([]family[T], len(families))
	for i, f := range families {
		adapted[i] = family[T]{f.name, f.help, func(row T) any { return f.value(part(row)) }}
	}
	return adapted
}

// label is what follows other labels.
func label(name, value string) string {
	if strings.ContainsAny(value, "\\\"\n") {
		value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	}
	return "," + name + `="` + strings.ToValidUTF8(value, "\uFFFD") + `"`
}

func oneIf(isTrue bool) int {
	if isTrue {
		return 1
	}
	return 0
}
