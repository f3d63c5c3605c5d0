// Command pipes sends lines through produce and back out of consume, and measures each command's time and memory.
// It fails if a byte differs, or if a command needs more than 100 MB. Run it from the repository's root, on Linux: go run ./bench/pipes
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/bench/internal/rig"
)

const maxResidentMB = 100

func main() {
	lines := flag.Int("lines", 1_000_000, "how many lines to send")
	url := flag.String("url", "", "a broker to use instead of a daemon of its own")
	flag.Parse()
	rig.Main(func(dir string) error { return run(dir, *lines, *url) })
}

type bench struct {
	ctx   context.Context
	dir   string
	lines int
}

func run(dir string, lines int, url string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // The daemon is stopped even then.
	defer stop()
	b := bench{ctx, dir, lines}
	if url == "" {
		if out, err := b.command("pulsar-daemon start standalone").CombinedOutput(); err != nil {
			return fmt.Errorf("start the daemon: %w\n%s", err, out)
		}
		defer func() {
			err = errors.Join(err, bench{context.Background(), dir, 0}.command("pulsar-daemon stop standalone").Run())
		}()
		status, err := b.command("pulsar-daemon status").Output()
		if err != nil {
			return err
		}
		url = string(regexp.MustCompile(`pulsar://\S+`).Find(status))
	}
	sum, err := b.writeInput()
	if err != nil {
		return err
	}
	topic := fmt.Sprintf("pipes-%d", time.Now().UnixMilli())
	return errors.Join(
		b.roundTrip("lines", sum, "--url "+url+" produce "+topic+" --stdin", "--url "+url+" consume "+topic+" --output raw"),
		b.roundTrip("keyed lines", sum, "--url "+url+" produce "+topic+"-k --stdin --key-separator :", "--url "+url+" consume "+topic+"-k --template {{.Key}}:{{.Value}}"),
		b.roundTrip("lines, --embedded", sum, "--embedded=data produce t --stdin", "--embedded=data consume t --output raw"))
}

func (b bench) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	command := exec.CommandContext(b.ctx, filepath.Join(b.dir, "bin", words[0]), words[1:]...)
	command.Dir, command.Env = b.dir, []string{"PULSAR_HOME=" + b.dir, "PULSAR_PREFIX_brokerServicePort=0", "PULSAR_PREFIX_webServicePort=0"}
	return command
}

// writeInput makes lines of 100 bytes on average, and returns their checksum.
func (b bench) writeInput() ([]byte, error) {
	file, err := os.Create(filepath.Join(b.dir, "input"))
	if err != nil {
		return nil, err
	}
	sum, random := sha256.New(), rand.New(rand.NewPCG(1, 1))
	out := bufio.NewWriter(io.MultiWriter(file, sum))
	for i := range b.lines {
		_, _ = fmt.Fprintf(out, "%d:%s\n", i, strings.Repeat(fmt.Sprintf("%016x,é", random.Uint64()), random.IntN(11))) // Flush reports a failure.
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		return nil, err
	}
	return sum.Sum(nil), nil
}

func (b bench) roundTrip(name string, want []byte, produce, consume string) error {
	input, err := os.Open(filepath.Join(b.dir, "input"))
	if err != nil {
		return err
	}
	producer, consumer, got := b.command("pulsar-client "+produce), b.command("pulsar-client "+consume+" -s s -p Earliest --to-end"), sha256.New()
	producer.Stdin, consumer.Stdout = input, got
	if err := errors.Join(b.measure(name+", produce", producer), input.Close(), b.measure(name+", consume", consumer)); err != nil {
		return err
	}
	if !bytes.Equal(got.Sum(nil), want) {
		return fmt.Errorf("%s: the output differs from the input", name)
	}
	return nil
}

func (b bench) measure(name string, command *exec.Cmd) error {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, &stderr)
	}
	seconds, resident := time.Since(start).Seconds(), float64(peakKiB(command.ProcessState))*1024/1e6
	busy := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	fmt.Printf("%-28s %6.1f s %6.1f s of CPU %8.0f lines/s %4.0f MB of peak RSS\n", name, seconds, busy.Seconds(), float64(b.lines)/seconds, resident)
	if resident > maxResidentMB {
		return fmt.Errorf("%s: more than %d MB", name, maxResidentMB)
	}
	return nil
}

// peakKiB finds the field by its name, because Windows has none and the program must still compile there.
func peakKiB(state *os.ProcessState) int64 {
	return reflect.ValueOf(state.SysUsage()).Elem().FieldByName("Maxrss").Int()
}
