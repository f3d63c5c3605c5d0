package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"time"
)

const maxResidentMB = 100

// benchCase is a command line that both clients run. SIDE in it stands for which of them that is, and BROKER for the
// broker.
type benchCase struct {
	name, line string
	// setUp, unless it is empty, is run once by today's client, with the input.
	setUp string
	// baselineLine, unless it is empty, is how the baseline does the same. Its output is then searched for the pattern.
	baselineLine string
	// input is the file on stdin. The output must be the lines of the file want that match the pattern.
	input, want, pattern string
	// gain is how many times as fast today's client must be.
	gain float64
}

func cases(topic, all, half string, lines int) []benchCase {
	const (
		drain = " -s s -p Earliest --to-end"
		keyed = " --stdin --key-separator :"
		both  = " --template {{.Key}}:{{.Value}}"
	)
	plain := "BROKER produce " + topic + "-SIDE --stdin"
	keys := "BROKER produce " + topic + "-k-SIDE" + keyed
	needle := fmt.Sprint(lines/2 - 1)
	return []benchCase{
		{name: "lines in", line: plain, input: all, gain: 3},
		{name: "lines out", line: "BROKER consume " + topic + "-SIDE --output raw" + drain, want: all, gain: 3},
		{name: "keyed lines in", line: keys, input: all, gain: 4},
		{name: "keyed lines out", line: "BROKER consume " + topic + "-k-SIDE" + both + drain, want: all, gain: 8},
		{
			name:  "search by key",
			setUp: "BROKER produce " + topic + "-s" + keyed,
			line:  "BROKER read " + topic + "-s --to-end --key " + needle + both,
			input: half, want: half, pattern: "^" + needle + ":", gain: 10,
		},
		{
			name:         "search by payload",
			line:         "BROKER read " + topic + "-s --grep abcde[0-9]" + both,
			baselineLine: "BROKER read " + topic + "-s --to-end" + both,
			want:         half, pattern: "abcde[0-9]", gain: 10,
		},
		{name: "lines in, --embedded", line: "--embedded=SIDE-data produce t --stdin", input: all},
		{name: "lines out, --embedded", line: "--embedded=SIDE-data consume t --output raw" + drain, want: all},
	}
}

// cost is what a run took.
type cost struct{ seconds, residentMB float64 }

func (c cost) String() string { return fmt.Sprintf("%10.2f s %5.0f MB", c.seconds, c.residentMB) }

func (b *bench) compare(c benchCase) error {
	if c.setUp != "" {
		if _, err := b.measure("bin", benchCase{line: c.setUp, input: c.input}); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		c.input = ""
	}
	baseline := c
	if c.baselineLine != "" {
		baseline.line = c.baselineLine
	}
	before, failedBefore := b.measure("baseline", baseline)
	now, failedNow := b.measure("bin", c)
	if err := errors.Join(failedBefore, failedNow); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	gain := before.seconds / now.seconds
	fmt.Printf("%-28s %s %s %7.1f\n", c.name, before, now, gain)
	switch {
	case now.residentMB > maxResidentMB:
		return fmt.Errorf("%s: more than %d MB", c.name, maxResidentMB)
	case gain < c.gain:
		return fmt.Errorf("%s: less than %v times as fast", c.name, c.gain)
	}
	return nil
}

// measure checks the output only afterwards, so that checking takes no processor from the command.
func (b *bench) measure(side string, c benchCase) (_ cost, err error) {
	line := strings.NewReplacer("SIDE", side, "BROKER", "--url "+b.url).Replace(c.line)
	command := b.command(b.ctx, side+"/pulsar-client "+line)
	output, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return cost{}, err
	}
	defer func() { err = errors.Join(err, output.Close()) }()
	if c.input != "" {
		input, err := os.Open(c.input)
		if err != nil {
			return cost{}, err
		}
		defer input.Close() //nolint:errcheck // It was only read.
		command.Stdin = input
	}
	var stderr bytes.Buffer
	command.Stdout = output
	command.Stderr = &stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", side, err, &stderr)
	}
	took := cost{time.Since(start).Seconds(), float64(peakKiB(command.ProcessState)) * 1024 / 1e6}
	if c.want == "" {
		return took, nil
	}
	gotPattern := ""
	if c.line == c.baselineLine {
		gotPattern = c.pattern
	}
	got, failedGot := checksum(output.Name(), gotPattern)
	want, failedWant := checksum(c.want, c.pattern)
	if err := errors.Join(failedGot, failedWant); err != nil || got == want {
		return took, err
	}
	return took, fmt.Errorf("%s: the output differs from the input", side)
}

// checksum is that of a file's lines that match a pattern.
func checksum(path, pattern string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	sum := crc32.NewIEEE()
	matcher := regexp.MustCompile(pattern)
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if matcher.Match(line) {
			_, _ = sum.Write(line) // A hash takes everything.
		}
		if errors.Is(err, io.EOF) {
			return sum.Sum32(), nil
		} else if err != nil {
			return 0, err
		}
	}
}

// peakKiB finds the field by its name, because Windows has none and the program must still compile there.
func peakKiB(state *os.ProcessState) int64 {
	return reflect.ValueOf(state.SysUsage()).Elem().FieldByName("Maxrss").Int()
}
