package main

import (
	"math"
	"slices"
	"strings"
)

// target bounds one of our figures, divided by another figure, or by 1 if there is none.
type target struct {
	row         string
	against     cell
	least, most float64
	// excuse is another target. This one counts as met if that one is.
	excuse *target
}

func atLeast(row, column string, ratio float64) target {
	return target{row: row, against: cell{row, column}, least: ratio, most: math.Inf(1)}
}

func atMost(row, column string, ratio float64) target {
	return target{row: row, against: cell{row, column}, most: ratio}
}

func timesAnEmptyProgram(row string, ratio float64) target {
	return target{row: row, against: cell{emptyProgram, floor}, most: ratio}
}

func targets() []target {
	all := []target{
		timesAnEmptyProgram(adminCommand, 2.5),
		timesAnEmptyProgram(produceCommand, 8),
		timesAnEmptyProgram(emptyStart, 9),
		timesAnEmptyProgram(embeddedProduce, 13),
		{row: fullStart, against: cell{emptyStart, ours}, most: 2},
		{row: testStart, most: 20},
		atMost(idleEmpty+memory, nats, 1),
		{row: idleEmpty + busy, most: 0.2},
		{row: idleMany + memory, most: 30},
		atLeast(small+perSecond, apache, 3),
		{row: small + perSecond, least: 1_000_000, most: math.Inf(1)},
		atLeast(pipelined+perSecond, apache, 4),
		atLeast(pipelined+perSecond, natsLoose, 1),
		atMost(batched+brokerCPU, apache, 1.0/5),
		atMost(pipelined+brokerCPU, apache, 1.0/5),
		atMost(oneByOne, floor, 1.5),
		atMost(tail, apache, 1.0/8),
	}
	for _, row := range []string{batched + perSecond, spread + perSecond} {
		ofApache := atLeast(row, apache, 3)
		ofApache.excuse = &target{row: row, against: cell{batched + perSecond, floor}, least: 0.9, most: math.Inf(1)}
		all = append(all, ofApache)
	}
	for _, kind := range subscriptionTypes() {
		row := drained("batched", kind)
		all = append(all, atLeast(row+perSecond, apache, 4), atMost(row+brokerCPU, apache, 1.0/8))
	}
	return all
}

// ratio is that of the medians, or NaN if a figure was not measured.
func (b *bench) ratio(t target) float64 {
	value := median(b.samples[cell{t.row, ours}])
	if t.against == (cell{}) {
		return value
	}
	return value / median(b.samples[t.against])
}

// ratioOfEachRound is empty for a figure that is measured only once.
func (b *bench) ratioOfEachRound(t target) []float64 {
	own := b.samples[cell{t.row, ours}]
	if len(own) < b.rounds {
		return nil
	}
	ratios := make([]float64, b.rounds)
	for round := range ratios {
		ofRound := func(all []float64) float64 { return median(all[round*len(all)/b.rounds : (round+1)*len(all)/b.rounds]) }
		ratios[round] = ofRound(own)
		if t.against != (cell{}) {
			ratios[round] /= ofRound(b.samples[t.against])
		}
	}
	return ratios
}

// judge returns a target's line of the report, or "" if it was not measured.
func (b *bench) judge(t target) (line string, isMissed bool) {
	ratio := b.ratio(t)
	if math.IsNaN(ratio) {
		return "", false
	}
	format := asRatio
	if t.against == (cell{}) {
		format = rounded
	}
	divisor := t.against.column
	if t.against.row != t.row {
		divisor = t.against.row
	}
	var rounds string
	ratios := b.ratioOfEachRound(t)
	if len(ratios) > 1 {
		rounds = format(slices.Min(ratios)) + " to " + format(slices.Max(ratios))
	}
	bound := "at most " + format(t.most)
	if t.least > 0 {
		bound = "at least " + format(t.least)
	}
	isMissed = ratio < t.least || ratio > t.most
	if t.excuse != nil {
		ofDisk := b.ratio(*t.excuse)
		bound += ", or " + format(t.excuse.least) + " of the disk (is " + format(ofDisk) + ")"
		isMissed = isMissed && ofDisk < t.excuse.least
	}
	verdict := "met"
	if isMissed {
		verdict = "MISSED"
	}
	return strings.Join([]string{t.row, divisor, format(ratio), rounds, bound, verdict}, "\t"), isMissed
}
