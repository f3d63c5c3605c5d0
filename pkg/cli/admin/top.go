package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/lag"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
)

// load is a topic's row. A partitioned topic has one, with the sums.
type load struct {
	Topic         string     `json:"topic"`
	Partitions    int        `json:"partitions"`
	RateIn        api.Double `json:"msgRateIn"`
	RateOut       api.Double `json:"msgRateOut"`
	ThroughputIn  api.Double `json:"msgThroughputIn"`
	ThroughputOut api.Double `json:"msgThroughputOut"`
	Backlog       int64      `json:"msgBacklog"`
	IsEstimate    bool       `json:"estimated,omitzero"`
	StorageSize   int64      `json:"storageSize"`
	Producers     int        `json:"producers"`
	Subscriptions int        `json:"subscriptions"`
	Consumers     int        `json:"consumers"`

	name string
}

// topRun is one run of topics top. A broker renews its own rates only now and then, so these come from its counters.
type topRun struct {
	order    *cmdline.Value[string]
	interval *cmdline.Value[time.Duration]
	once     *cmdline.Value[bool]
	// sample is from the last refresh.
	sample lag.Sample
}

func topCommand() command {
	r := &topRun{
		order: cmdline.Enum("--sort", "What comes first: the most of this, or the first name",
			"backlog", "in", "out", "storage", "consumers", "name").Default("backlog"),
		interval: intervalFlag(),
		once:     cmdline.Bool("--once", "Print the table once, even on a terminal"),
	}
	return command{
		Name:    "top",
		Short:   "Show the rates, backlogs and consumers of a namespace's topics",
		On:      onNamespace(),
		Flags:   flags{r.order, r.interval, r.once},
		Long:    "Show the rates, backlogs and consumers of a namespace's topics: live on a terminal, until Ctrl-C, and once when piped.",
		Example: "pulsar-admin topics top public/default --sort in",
		Run:     r.run,
	}
}

func (r *topRun) run(c *call) error {
	if c.showsTables() && !r.once.Value && !c.session.isStable && terminal.Is(c.session.Stdout) {
		return c.watch(r.interval.Value, func(width int) (string, error) {
			loads, err := r.refresh(c)
			now := time.Now().Format(time.TimeOnly)
			title := fmt.Sprintf("%s  %d topics by %s  %s  (Ctrl-C ends)\n",
				c.namespace, len(loads), r.order.Value, now)
			return title + loadTable(loads, width), err
		})
	}
	loads, err := r.refresh(c)
	if err != nil {
		return err
	}
	return c.printTable(loads, func(width int) string { return loadTable(loads, width) })
}

func (r *topRun) refresh(c *call) ([]load, error) {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return nil, err
	}
	topics, err := client.Topics(c.ctx, c.namespace)
	if err != nil {
		return nil, err
	}
	earlier := r.sample
	sample, err := lag.Take(c.ctx, client, topics)
	if err != nil {
		return nil, err
	}
	if earlier.At.IsZero() && hasClients(sample) && !c.session.isStable {
		earlier = sample
		if err := delay.For(c.ctx, min(r.interval.Value, time.Second)); err != nil {
			return nil, err
		}
		sample, err = lag.Take(c.ctx, client, topics)
		if err != nil {
			return nil, err
		}
	}
	r.sample = sample
	before := earlier.ByName()
	loads, err := rest.Each(c.ctx, sample.Topics, func(ctx context.Context, topic lag.Topic) (load, error) {
		l := loadOf(ctx, client, topic)
		l.addRates(topic, before, sample.At.Sub(earlier.At))
		if c.session.isStable {
			l.StorageSize = 0
		}
		return l, nil
	})
	slices.SortStableFunc(
		loads,
		func(a, b load) int { return cmp.Compare(b.weight(r.order.Value), a.weight(r.order.Value)) },
	)
	return loads, err
}

// hasClients tells whether there can be rates that are worth waiting for.
func hasClients(sample lag.Sample) bool {
	for _, partition := range sample.ByName() {
		if len(partition.Publishers) > 0 {
			return true
		}
		for _, subscription := range partition.Subscriptions {
			if len(subscription.Consumers) > 0 {
				return true
			}
		}
	}
	return false
}

func (l load) weight(order string) float64 {
	switch order {
	case "backlog":
		return float64(l.Backlog)
	case "in":
		return float64(l.RateIn)
	case "out":
		return float64(l.RateOut)
	case "storage":
		return float64(l.StorageSize)
	case "consumers":
		return float64(l.Consumers)
	}
	return 0
}

// loadOf counts a client once, on however many partitions it is.
func loadOf(ctx context.Context, client *rest.Client, topic lag.Topic) load {
	l := load{Topic: topic.String(), name: topic.Local}
	if !topic.IsPersistent() {
		l.name = l.Topic
	}
	if topic.IsPartitioned {
		l.Partitions = topic.PartitionCount
	}
	sum := api.NewPartitionedStats()
	for _, partition := range topic.Partitions {
		sum.Add(partition.Name.String(), partition.TopicStats)
		for name := range partition.Subscriptions {
			count := partition.Backlog(ctx, client, name)
			l.Backlog += count.Messages
			l.IsEstimate = l.IsEstimate || count.IsEstimate
		}
	}
	l.StorageSize = sum.StorageSize
	l.Producers = len(sum.Publishers)
	l.Subscriptions = len(sum.Subscriptions)
	for _, subscription := range sum.Subscriptions {
		l.Consumers += len(subscription.Consumers)
	}
	return l
}

func (l *load) addRates(topic lag.Topic, before map[names.Topic]lag.Partition, elapsed time.Duration) {
	// A counter falls when its topic is loaded again.
	rate := func(now, then int64) api.Double { return api.Double(float64(max(now-then, 0)) / elapsed.Seconds()) }
	for _, now := range topic.Partitions {
		then, wasThere := before[now.Name]
		if !wasThere {
			continue
		}
		l.RateIn += rate(now.MsgInCounter, then.MsgInCounter)
		l.RateOut += rate(now.MsgOutCounter, then.MsgOutCounter)
		l.ThroughputIn += rate(now.BytesInCounter, then.BytesInCounter)
		l.ThroughputOut += rate(now.BytesOutCounter, then.BytesOutCounter)
	}
}

func loadTable(loads []load, width int) string {
	rows := make([][]string, len(loads))
	for i, l := range loads {
		backlog := fmt.Sprint(l.Backlog)
		if l.IsEstimate {
			backlog = "~" + backlog
		}
		rows[i] = []string{
			l.name,
			fmt.Sprint(l.Partitions),
			fmt.Sprintf("%.1f", l.RateIn),
			fmt.Sprintf("%.1f", l.RateOut),
			inUnits(float64(l.ThroughputIn)),
			inUnits(float64(l.ThroughputOut)),
			backlog,
			inUnits(float64(l.StorageSize)),
			fmt.Sprint(l.Producers),
			fmt.Sprint(l.Subscriptions),
			fmt.Sprint(l.Consumers),
		}
	}
	fit := output.Fit{
		Width: width,
		Names: []string{"TOPIC"},
		Spare: strings.Fields("BYTES_OUT/S BYTES_IN/S PARTS SUBS STORED PRODS"),
	}
	return fit.Columns(strings.Fields("TOPIC PARTS IN/S OUT/S BYTES_IN/S BYTES_OUT/S BACKLOG STORED PRODS SUBS CONS"),
		rows)
}

func inUnits(bytes float64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%.0f", bytes)
	}
	units := "KMGTP"
	for bytes /= 1024; bytes >= 1024 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%c", bytes, units[0])
}
