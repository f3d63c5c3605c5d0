// Command pipes sends lines through produce and back out of consume, and searches them, with today's pulsar-client and
// with that of the first release, on one broker. It fails if a byte differs, if a command needs more than 100 MB, or if
// a case has not gained what it should. Run it from the repository's root, on Linux: go run ./bench/pipes
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

const firstRelease = "086c144"

func main() {
	lines := flag.Int("lines", 1_000_000, "how many lines to send; half as many are searched")
	url := flag.String("url", "", "a broker to use instead of a daemon of its own")
	baseline := flag.String("baseline", firstRelease, "the commit to compare with")
	flag.Parse()
	rig.Main(func(dir string) error {
		// The daemon is stopped after a signal too.
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		b := &bench{ctx: ctx, dir: dir, lines: *lines, url: *url}
		return b.run(*baseline)
	})
}

type bench struct {
	ctx   context.Context
	dir   string
	lines int
	url   string
}

func (b *bench) run(baseline string) (err error) {
	if err := b.buildBaseline(baseline); err != nil {
		return err
	}
	if b.url == "" {
		if err := b.startDaemon(); err != nil {
			return err
		}
		defer func() {
			err = errors.Join(err, b.command(context.Background(), "bin/pulsar-daemon stop standalone").Run())
		}()
	}
	all := filepath.Join(b.dir, "all")
	half := filepath.Join(b.dir, "half")
	if err := errors.Join(writeLines(all, b.lines), writeLines(half, b.lines/2)); err != nil {
		return err
	}
	fmt.Printf("%-28s %21s %21s %7s\n", "", baseline, "now", "gain")
	topic := fmt.Sprintf("pipes-%d", time.Now().UnixMilli())
	for _, c := range cases(topic, all, half, b.lines) {
		err = errors.Join(err, b.compare(c))
	}
	return err
}

func (b *bench) buildBaseline(commit string) error {
	source := filepath.Join(b.dir, "baseline-source")
	script := `mkdir "$1" && git archive "$2" | tar -x -C "$1" &&
		CGO_ENABLED=0 go -C "$1" build -o ../baseline/ ./cmd/pulsar-client`
	out, err := exec.CommandContext(b.ctx, "bash", "-o", "pipefail", "-c", script, "build", source, commit).
		CombinedOutput()
	if err != nil {
		return fmt.Errorf("build the commit %s: %w\n%s", commit, err, out)
	}
	return nil
}

func (b *bench) startDaemon() error {
	out, err := b.command(b.ctx, "bin/pulsar-daemon start standalone").CombinedOutput()
	if err == nil {
		out, err = b.command(b.ctx, "bin/pulsar-daemon status").CombinedOutput()
	}
	if err != nil {
		return fmt.Errorf("start the daemon: %w\n%s", err, out)
	}
	b.url = string(regexp.MustCompile(`pulsar://\S+`).Find(out))
	return nil
}

func (b *bench) command(ctx context.Context, line string) *exec.Cmd {
	words := strings.Fields(line)
	command := exec.CommandContext(ctx, filepath.Join(b.dir, words[0]), words[1:]...)
	command.Dir = b.dir
	command.Env = []string{
		"PULSAR_HOME=" + b.dir,
		"PULSAR_PREFIX_brokerServicePort=0",
		"PULSAR_PREFIX_webServicePort=0",
	}
	return command
}

// writeLines makes lines of 100 bytes on average, each with a key of its own.
func writeLines(path string, count int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		value := strings.Repeat(fmt.Sprintf("%016x,é", random.Uint64()), random.IntN(11))
		_, _ = fmt.Fprintf(out, "%d:%s\n", i, value) // Flush reports a failure.
	}
	return errors.Join(out.Flush(), file.Close())
}
