package admin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/lag"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

// lagRun is one run of topics lag.
type lagRun struct {
	subscription          *cmdline.Value[string]
	perPartition, watches *cmdline.Value[bool]
	interval, maxAge      *cmdline.Value[time.Duration]
	maxMessages           *cmdline.Value[int64]

	// These are from the last refresh.
	sample lag.Sample
	report lag.Report
}

func lagCommand() command {
	r := &lagRun{
		subscription: cmdline.String("-s,--subscription", "Show only this subscription"),
		perPartition: cmdline.Bool("--per-partition", "Give each partition rows of its own"),
		watches: cmdline.Bool(
			"--watch",
			"Renew the view until Ctrl-C, with each backlog's trend and the time until it drains",
		),
		interval: intervalFlag(),
		maxMessages: cmdline.Int64("--max-messages",
			"Exit with 2 if a subscription is more than so many messages behind"),
		maxAge: cmdline.Length("--max-age", "Exit with 2 if a subscription's oldest message is older than this"),
	}
	return command{
		Name: "lag", Short: "Show how far each subscription is behind, and why", On: onTopicOrNamespace(),
		Long: "Show how far each subscription is behind, and why. The longest backlog is first.\n\n" +
			"A name of two parts, such as public/default, is a namespace. Any other is a topic.",
		Flags: flags{r.subscription, r.perPartition, r.watches, r.interval, r.maxMessages, r.maxAge},
		Example: "pulsar-admin topics lag public/default\npulsar-admin topics lag orders -s billing --watch\n" +
			"pulsar-admin topics lag orders --max-messages 10000 --max-age 5m",
		Run: r.run,
	}
}

func onTopicOrNamespace() target {
	return target{[]string{"topic|namespace"}, func(c *call) error {
		if strings.Count(c.args[0], "/") == 1 {
			return onNamespace().resolve(c)
		}
		return onTopic().resolve(c)
	}}
}

func (r *lagRun) run(c *call) error {
	switch {
	case r.maxMessages.Value < 0:
		return cmdline.Usagef("--max-messages cannot be negative")
	case r.watches.Value && (r.maxMessages.Given || r.maxAge.Given):
		return cmdline.Usagef("--watch has no exit code to give: leave out --max-messages and --max-age")
	case r.interval.Given && !r.watches.Value:
		return cmdline.Usagef("--interval needs --watch")
	case r.watches.Value && c.showsTables() && terminal.Is(c.session.Stdout):
		return c.watch(r.interval.Value, func(width int) (string, error) {
			err := r.refresh(c)
			title := fmt.Sprintf("%s  %s  (Ctrl-C ends)\n",
				output.Printable(c.args[0]), time.Now().Format(time.TimeOnly))
			return title + r.table(c, width), err
		})
	case r.watches.Value:
		return c.repeat(r.interval.Value, func(bool) error { return r.show(c) })
	}
	if err := r.show(c); err != nil {
		return err
	}
	return r.checkLimits(c)
}

func (r *lagRun) show(c *call) error {
	if err := r.refresh(c); err != nil {
		return err
	}
	shown := r.shown(c)
	return c.printTable(shown.Rows, func(width int) string { return r.table(c, width) })
}

func (r *lagRun) shown(c *call) lag.Report {
	if c.session.isStable {
		return r.report.Stable()
	}
	return r.report
}

func (r *lagRun) table(c *call, width int) string { return r.shown(c).Table(width, r.watches.Value) }

func (r *lagRun) refresh(c *call) error {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return err
	}
	earlier := r.sample
	sample, err := r.take(c, client)
	if err != nil {
		return err
	}
	if earlier.At.IsZero() && sample.NeedsAnother() {
		earlier = sample
		if err := delay.For(c.ctx, lag.Gap); err != nil {
			return err
		}
		sample, err = r.take(c, client)
		if err != nil {
			return err
		}
	}
	report, err := lag.Diagnose(c.ctx, client, earlier, sample, r.perPartition.Value)
	if err != nil {
		return err
	}
	if r.subscription.Given && len(report.Rows) == 0 {
		return api.NotFound("Subscription %s not found in %s", r.subscription.Value, c.args[0])
	}
	report.AddTrends(r.report)
	r.sample = sample
	r.report = report
	return nil
}

func (r *lagRun) take(c *call, client *rest.Client) (lag.Sample, error) {
	topics, err := listTarget(c, client)
	if err != nil {
		return lag.Sample{}, err
	}
	sample, err := lag.Take(c.ctx, client, topics)
	if err != nil {
		return lag.Sample{}, err
	}
	if c.topic.Local != "" && len(sample.Topics) == 0 {
		return lag.Sample{}, api.NotFound("Topic %s not found", c.topic)
	}
	if r.subscription.Given {
		sample.Keep(r.subscription.Value)
	}
	return sample, nil
}

// listTarget returns the command's topic, or the topics of its namespace.
func listTarget(c *call, client *rest.Client) ([]rest.ListedTopic, error) {
	if c.topic.Local == "" {
		return client.Topics(c.ctx, c.namespace)
	}
	count, err := c.partitionCount()
	return []rest.ListedTopic{{Topic: c.topic, IsPartitioned: count > 0}}, err
}

func (r *lagRun) checkLimits(c *call) error {
	isWithin := func(row lag.Row) bool {
		isTooLong := r.maxMessages.Given && row.Messages > r.maxMessages.Value
		isTooOld := r.maxAge.Given && float64(row.OldestAge) > r.maxAge.Value.Seconds()
		return !isTooLong && !isTooOld
	}
	over := slices.DeleteFunc(slices.Clone(r.report.Rows), isWithin)
	for _, row := range over {
		_, _ = fmt.Fprintln(c.session.Stderr, output.Printable("Over the limit: "+row.Subscription+" on "+row.Topic))
	}
	if len(over) > 0 {
		return errDifferent
	}
	return nil
}
