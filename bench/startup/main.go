// Command startup measures what a script waits for: one command, one start of the daemon, and the memory of an idle broker.
// Run it from the repository's root, on Linux: go run ./bench/startup
//
// The cases take turns, so that they share whatever else the machine is doing. Each is also given as a multiple of an empty Go program.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

func main() {
	rounds := flag.Int("rounds", 100, "how often each case runs")
	flag.Parse()
	rig.Main(func(dir string) error { return bench{dir}.run(max(*rounds, 1)) })
}

// timing is one case. Only its command is timed.
type timing struct {
	name    string
	target  time.Duration
	home    string
	command []string
	after   func() error
	samples []time.Duration
}

type bench struct{ dir string }

func (b bench) run(rounds int) (err error) {
	empty := filepath.Join(b.dir, "empty.go")
	if err := errors.Join(os.WriteFile(empty, []byte("package main\n\nfunc main() {}\n"), 0o600), rig.Build(b.dir, empty)); err != nil {
		return err
	}
	status, err := b.startDaemon("running")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.stopDaemon("running")) }()
	idle, err := resident(status)
	if err != nil {
		return err
	}
	cases := b.cases(find(status, `webServiceUrl=(\S+)`), find(status, `brokerServiceUrl=(\S+)`))
	for range rounds {
		for _, c := range cases {
			if err := b.measure(c); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	used, err := resident(status)
	if err != nil {
		return err
	}
	return report(cases, idle, used)
}

func (b bench) cases(adminURL, serviceURL string) []*timing {
	const ms = time.Millisecond
	start, produce := strings.Fields("pulsar-daemon start standalone"), strings.Fields("pulsar-client --embedded produce t -m hello")
	remove := func(home string) error { return os.RemoveAll(filepath.Join(b.dir, home)) }
	return []*timing{
		{name: "an empty Go program", command: []string{"empty"}},
		{name: "pulsar-admin tenants list", target: 15 * ms, command: []string{"pulsar-admin", "--admin-url", adminURL, "tenants", "list"}},
		{name: "pulsar-client produce", command: []string{"pulsar-client", "--url", serviceURL, "produce", "t", "-m", "hello"}},
		{
			name: "pulsar-daemon start, new directory", target: 100 * ms, home: "new", command: start,
			after: func() error { return errors.Join(b.stopDaemon("new"), remove("new")) },
		},
		{name: "pulsar-daemon start, used directory", target: 100 * ms, home: "used", command: start, after: func() error { return b.stopDaemon("used") }},
		{name: "--embedded produce, new directory", target: 60 * ms, home: "new", command: produce, after: func() error { return remove("new") }},
		{name: "--embedded produce, used directory", target: 60 * ms, home: "used", command: produce},
	}
}

func (b bench) exec(home string, words ...string) (string, error) {
	command := exec.Command(filepath.Join(b.dir, "bin", words[0]), words[1:]...)
	command.Env = []string{"PULSAR_HOME=" + filepath.Join(b.dir, cmp.Or(home, "none")), "PULSAR_PREFIX_brokerServicePort=0", "PULSAR_PREFIX_webServicePort=0"}
	out, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", words, err, out)
	}
	return string(out), nil
}

func (b bench) startDaemon(home string) (status string, err error) {
	if _, err := b.exec(home, "pulsar-daemon", "start", "standalone"); err != nil {
		return "", err
	}
	time.Sleep(3 * time.Second) // Long enough for its first rounds of maintenance.
	return b.exec(home, "pulsar-daemon", "status")
}

func (b bench) stopDaemon(home string) error {
	_, err := b.exec(home, "pulsar-daemon", "stop", "standalone")
	return err
}

func (b bench) measure(c *timing) error {
	start := time.Now()
	_, err := b.exec(c.home, c.command...)
	if c.samples = append(c.samples, time.Since(start)); err != nil || c.after == nil {
		return err
	}
	return c.after()
}

func find(text, pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func resident(status string) (megabytes float64, err error) {
	pid, err := strconv.Atoi(find(status, `process (\d+)`))
	if err != nil {
		return 0, err
	}
	return rig.Megabytes(pid, "VmRSS")
}

func (c *timing) percentile(p int) float64 {
	return slices.Sorted(slices.Values(c.samples))[(len(c.samples)-1)*p/100].Seconds() * 1000
}

func report(cases []*timing, idle, used float64) error {
	rows := []string{"case\tmedian\t95th\ttimes the empty program\ttarget"}
	for _, c := range cases {
		target := ""
		if c.target > 0 {
			target = c.target.String()
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f ms\t%.1f ms\t%.1f\t%s", c.name, c.percentile(50), c.percentile(95), c.percentile(50)/cases[0].percentile(50), target))
	}
	rows = append(rows,
		fmt.Sprintf("RSS of an idle daemon\t%.1f MB\t\t\t30 MB", idle),
		fmt.Sprintf("RSS after those commands\t%.1f MB\t\t\t", used))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(rows, "\n"))
	return errors.Join(err, table.Flush())
}
