package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/streams"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// RunPerf is Run for pulsar-perf, which has the flags and the result lines of Pulsar's, on the loads of pulsar-client
// perf.
func RunPerf(ctx context.Context, process cli.Process) int {
	t := newPerfTool(newSession(streams.Prepare(process)))
	program := cmdline.Program{
		Root:     t.root(),
		Version:  "Current version of pulsar perf is: " + version.Full(),
		Stdout:   t.Stdout,
		Stderr:   t.Stderr,
		Complete: t.complete,
	}
	err := program.Execute(ctx, process.Args)
	if err == nil {
		return 0
	}
	if sig, ok := errors.AsType[signaled](err); ok {
		return exitSignaled + int(sig)
	}
	t.warn(login.ExplainHostname(err, connect.HostnameSetting).Error())
	return exitRefused
}

// perfTool is one run of pulsar-perf.
type perfTool struct {
	*session
	duration *cmdline.Value[time.Duration]
	// inert has the flags that tune Pulsar's Java client, and so change nothing here.
	inert []cmdline.Flag
}

func newPerfTool(s *session) *perfTool {
	f := &s.flags
	f.url = cmdline.String("-u,--service-url", f.url.Help)
	f.trustCerts = cmdline.Path(
		"--trust-cert-file",
		"A PEM file of the authorities to trust; else tlsTrustCertsFilePath in client.conf",
	)
	f.memoryLimit = cmdline.Size("-ml,--memory-limit",
		"The most memory for messages that await a receipt; 0 means 256M")
	f.allowInsecure = cmdline.OptionalBool("--tls-allow-insecure", "Accept any certificate")
	f.verifyHostname = cmdline.OptionalBool("--tls-enable-hostname-verification",
		"Whether the certificate must name the host, as it must by default")
	return &perfTool{
		session:  s,
		duration: cmdline.Length("-time,--test-duration", "Stop after so many seconds; 0 is no limit"),
	}
}

// ignoring declares flags that are accepted with a warning. A name that ends in = takes a value.
func (t *perfTool) ignoring(spellings ...string) (flags []cmdline.Flag) {
	const help = "Changes nothing: it tunes Pulsar's Java client"
	for _, names := range spellings {
		if last := len(names) - 1; names[last] == '=' {
			flags = append(flags, cmdline.String(names[:last], help).Hidden())
		} else {
			flags = append(flags, cmdline.Bool(names, help).Hidden())
		}
	}
	t.inert = append(t.inert, flags...)
	return flags
}

func (t *perfTool) root() *cmdline.Command {
	f := t.flags
	flags := []cmdline.Flag{
		f.url, f.context, f.embedded, f.authPlugin, f.authParams, f.trustCerts, f.allowInsecure, f.verifyHostname,
		f.listener, f.memoryLimit, f.proxyURL, f.proxyProtocol, t.duration,
	}
	flags = append(
		flags,
		t.ignoring("-c,--max-connections=", "-i,--stats-interval-seconds=", "-ioThreads,--num-io-threads=",
			"-lt,--num-listener-threads=", "-mlr,--max-lookup-request=", "-bw,--busy-wait")...)
	return &cmdline.Command{
		Name: "pulsar-perf", Short: "Put a load on a broker, and report its throughput and latency", Flags: flags,
		Children: func() []*cmdline.Command {
			return []*cmdline.Command{t.produceCommand(), t.consumeCommand(), t.readCommand(), t.transactionCommand()}
		},
	}
}

func (t *perfTool) begin() error {
	for _, flag := range t.inert {
		if spec := flag.Describe(); spec.Given {
			t.warn(fmt.Sprintf("Warning: %s changes nothing: it tunes Pulsar's Java client", spec.Name()))
		}
	}
	return t.configure()
}

// perfTopics takes several names, or one and a count.
func perfTopics(args []string, count *cmdline.Value[int32]) (topics []names.Topic, err error) {
	switch {
	case len(args) == 0:
		return nil, cmdline.Usagef("Missing required parameter: a topic")
	case len(args) == 1:
		return numberedTopics(args[0], count.Value)
	case count.Given && int(count.Value) != len(args):
		return nil, cmdline.Usagef("%s is %d, but %d topics are named", count.Name(), count.Value, len(args))
	}
	return parseTopics(args)
}

func parseTopics(list []string) (topics []names.Topic, err error) {
	for _, name := range list {
		topic, err := names.ParseTopic(names.Unquote(name))
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

// partitionFlags have a load create its topics.
type partitionFlags struct {
	count    *cmdline.Value[int32]
	adminURL *cmdline.Value[string]
}

func newPartitionFlags() partitionFlags {
	return partitionFlags{
		count: cmdline.Int32("-np,--partitions", "Create the topics that are written to with this many partitions").
			Check(between[int32](0, 1e5)),
		adminURL: cmdline.String(
			"-au,--admin-url",
			"The broker's web address, for that; else webServiceUrl in client.conf, else the daemon's",
		),
	}
}

// createPartitions accepts a topic that has that many already.
func (t *perfTool) createPartitions(l *link, flags partitionFlags, topics []names.Topic) error {
	want := int(flags.count.Value)
	if want == 0 {
		return nil
	}
	admin, closeAdmin, err := t.admin(l, flags.adminURL.Value)
	if err != nil {
		return err
	}
	defer closeAdmin()
	for _, topic := range topics {
		path := rest.TopicPath(topic) + "/partitions"
		_, err := admin.Do(l.usable, rest.Request{Method: http.MethodPut, Path: path, Body: want})
		if api.StatusOf(err) == http.StatusConflict {
			var found struct{ Partitions int }
			found, err = rest.Get[struct{ Partitions int }](l.usable, admin, path)
			if err == nil && found.Partitions != want {
				err = fmt.Errorf("it exists with %d partitions", found.Partitions)
			}
		}
		if err != nil {
			return fmt.Errorf("create %s with %d partitions: %w", topic, want, err)
		}
	}
	return nil
}

// together runs each load in a goroutine, with a client of its own. The first that fails stops the others,
// and so does the first that ends, if they share their limit.
func together(l *link, sharesLimit bool, loads []func(*link) error) error {
	welcome, dismiss := context.WithCancelCause(l.welcome)
	defer dismiss(nil)
	failures := make([]error, len(loads))
	var workers sync.WaitGroup
	for i, load := range loads {
		workers.Go(func() {
			own := *l
			own.welcome = welcome
			own.Client, failures[i] = messaging.NewClient(l.config)
			if failures[i] == nil {
				defer own.Close()
				failures[i] = load(&own)
			}
			if failures[i] != nil || sharesLimit {
				dismiss(cmp.Or(failures[i], errEnough))
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}

// perfReport is what a command prints.
type perfReport struct {
	meter *loadMeter
	// interval is the line of every ten seconds, and closing has those of the end.
	interval func(recent, total *tally) string
	closing  func(total *tally) string
	// histogramFile, unless it is empty, gets the latencies of each interval.
	histogramFile string
}

// run prints the closing lines however the load ends, once that has started.
func (t *perfTool) run(ctx context.Context, report perfReport, load func(*link) error) (err error) {
	log, err := newHistogramLog(report.histogramFile)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	stopReports := report.meter.reportEvery(loadReportInterval, func(recent, total *tally) {
		log.add(recent)
		_ = t.print([]byte(report.interval(recent, total) + "\n")) // The closing lines meet the same failure.
	})
	err = t.broker.attend(ctx, load)
	stopReports()
	now := time.Now()
	recent, total := report.meter.turn(now)
	total.last = now
	log.add(&recent)
	if report.meter.hasStarted {
		err = cmp.Or(err, t.print([]byte(report.closing(&total)+"\n")))
	}
	return cmp.Or(err, log.close())
}

func megabits(t *tally) float64 { return t.perSecond(t.bytes) * 8 / (1 << 20) }

// latencyFigures has the percentile 99.999 in a closing line.
func latencyFigures(t *tally, isClosing bool) string {
	text := fmt.Sprintf(
		"Latency: mean: %7.3f ms - med: %7.3f - 95pct: %7.3f - 99pct: %7.3f - 99.9pct: %7.3f - 99.99pct: %7.3f",
		t.latencies.Mean()/1000, t.millisAt(50), t.millisAt(95), t.millisAt(99), t.millisAt(99.9), t.millisAt(99.99),
	)
	if isClosing {
		text += fmt.Sprintf(" - 99.999pct: %7.3f", t.millisAt(99.999))
	}
	return text + fmt.Sprintf(" - Max: %7.3f", t.millisAt(100))
}

func histogramFlag() *cmdline.Value[string] {
	return cmdline.Path(
		"--histogram-file",
		"Write each interval's latencies, in microseconds, to this HdrHistogram log",
	)
}

// histogramLog is a file of HdrHistogram's interval format. A nil one writes nothing.
type histogramLog struct {
	file   *os.File
	writer *hdrhistogram.HistogramLogWriter
	err    error
}

func newHistogramLog(path string) (*histogramLog, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	writer := hdrhistogram.NewHistogramLogWriter(file)
	return &histogramLog{file, writer, errors.Join(writer.OutputLogFormatVersion(), writer.OutputLegend())}, nil
}

func (h *histogramLog) add(t *tally) {
	if h != nil && h.err == nil {
		t.latencies.SetStartTimeMs(t.from.UnixMilli())
		t.latencies.SetEndTimeMs(t.last.UnixMilli())
		h.err = h.writer.OutputIntervalHistogram(t.latencies)
	}
}

func (h *histogramLog) close() error {
	if h == nil {
		return nil
	}
	return errors.Join(h.err, h.file.Close())
}
