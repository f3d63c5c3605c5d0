package main

import (
	"fmt"
	"math"
	"os"
	"strings"
)

// bar is how many times better we do at one kind of work than the Apache Pulsar that syncs.
type bar struct {
	label string
	times float64
}

func (b *bench) bars() []bar {
	ofApache := func(row string) float64 { return b.ratio(target{row: row, against: cell{row, apache}}) }
	var measured []bar
	for _, each := range []bar{
		{"Batched publishes a second", ofApache(batched + perSecond)},
		{"The same, on 1,000 topics", ofApache(spread + perSecond)},
		{"Unbatched publishes a second", ofApache(pipelined + perSecond)},
		{"Small messages, in and out", ofApache(small + perSecond)},
		{"Draining batches", ofApache(drained("batched", "Shared") + perSecond)},
		{"Draining single messages", ofApache(drained("unbatched", "Shared") + perSecond)},
		{"One publish at a time", 1 / ofApache(oneByOne)},
		{"Send to consumer, 99th percentile", 1 / ofApache(tail)},
	} {
		if !math.IsNaN(each.times) {
			measured = append(measured, each)
		}
	}
	return measured
}

func (b *bench) drawChart(path string) error {
	const left, longest, top, rowHeight = 240, 380, 40, 26
	bars := b.bars()
	most := 1.0
	for _, each := range bars {
		most = max(most, each.times)
	}
	bottom := top + rowHeight*len(bars)
	var svg strings.Builder
	fmt.Fprintf(
		&svg,
		`<svg xmlns="http://www.w3.org/2000/svg" width="680" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="22" font-weight="bold">Times as fast as Apache Pulsar, with every confirmed message on disk</text>
`,
		bottom+25,
	)
	for i, each := range bars {
		y := top + rowHeight*i
		length := longest * each.times / most
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-8, y+14, each.label)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="18" fill="#3572b0"/>`+"\n", left, y, length)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1f</text>`+"\n", left+length+6, y+14, each.times)
	}
	parity := left + longest/most
	fmt.Fprintf(&svg, `<path d="M%.0f %d V%d" stroke="black" stroke-dasharray="3"/>`+"\n", parity, top-4, bottom)
	fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle">Apache Pulsar</text>`+"\n</svg>\n", parity, bottom+15)
	return os.WriteFile(path, []byte(svg.String()), 0o600)
}
