package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// load is a topic's row. A partitioned topic has one, with the sums.
type load struct {
	Topic         string     `json:"topic"`
	Partitions    int64      `json:"partitions"`
	RateIn        api.Double `json:"msgRateIn"`
	RateOut       api.Double `json:"msgRateOut"`
	ThroughputIn  api.Double `json:"msgThroughputIn"`
	ThroughputOut api.Double `json:"msgThroughputOut"`
	Backlog       int64      `json:"msgBacklog"`
	StorageSize   int64      `json:"storageSize"`
	Producers     int        `json:"producers"`
	Subscriptions int        `json:"subscriptions"`
	Consumers     int        `json:"consumers"`

	name string
}

func topCommand() command {
	order := cmdline.Enum("--sort", "What comes first: the most of this, or the first name", "backlog", "in", "out", "storage", "consumers", "name").Default("backlog")
	interval := cmdline.Length("--interval", "How often the view is renewed").Default("2s").Check(positive[time.Duration]("The interval"))
	once := cmdline.Bool("--once", "Print the table once, even on a terminal")
	return command{
		Name: "top", Short: "Show the rates, backlogs and consumers of a namespace's topics", On: onNamespace(), Flags: flags{order, interval, once},
		Long:    "Show the rates, backlogs and consumers of a namespace's topics: live on a terminal, until Ctrl-C, and once when piped.",
		Example: "pulsar-admin topics top public/default --sort in",
		Run: func(c *call) error {
			terminal, isFile := c.session.Stdout.(*os.File)
			isTable := c.out.Format == "" || c.out.Format == output.Table
			if isFile && isTable && !once.Value && !c.session.isStable && term.IsTerminal(int(terminal.Fd())) {
				return watchLoads(c, order.Value, interval.Value, func() (int, int) {
					width, height, _ := term.GetSize(int(terminal.Fd())) // Without a size nothing is cut off.
					return width, height
				})
			}
			loads, err := loadsOf(c, order.Value)
			if err != nil {
				return err
			}
			list, err := output.ValueOf(loads)
			if err != nil {
				return err
			}
			if isTable {
				c.out.Format = ""
			}
			return c.out.Either(list, loadTable(loads))
		},
	}
}

func loadsOf(c *call, order string) ([]load, error) {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return nil, err
	}
	topics, err := client.Topics(c.ctx, c.namespace)
	if err != nil {
		return nil, err
	}
	loads, err := rest.Each(c.ctx, topics, func(ctx context.Context, topic rest.ListedTopic) (load, error) { return loadOf(ctx, client, topic) })
	if err != nil {
		return nil, err
	}
	loads = slices.DeleteFunc(loads, func(l load) bool { return l.Topic == "" })
	for i := range loads {
		if l := &loads[i]; c.session.isStable {
			l.RateIn, l.RateOut, l.ThroughputIn, l.ThroughputOut, l.StorageSize = 0, 0, 0, 0, 0
		}
	}
	weight := func(l load) float64 {
		return map[string]float64{
			"backlog": float64(l.Backlog), "in": float64(l.RateIn), "out": float64(l.RateOut), "storage": float64(l.StorageSize), "consumers": float64(l.Consumers),
		}[order]
	}
	slices.SortStableFunc(loads, func(a, b load) int { return cmp.Compare(weight(b), weight(a)) })
	return loads, nil
}

// loadOf returns no topic for one that was deleted since it was listed.
func loadOf(ctx context.Context, client *rest.Client, topic rest.ListedTopic) (load, error) {
	stats, err := rest.Get[output.Value](ctx, client, topic.StatsPath()+"?perPartition=false&subscriptionBacklogSize=false")
	if api.StatusOf(err) == http.StatusNotFound {
		return load{}, nil
	}
	rate := func(key string) api.Double {
		number, _ := strconv.ParseFloat(stats.Field(key).Text, 64) // One that is missing is 0.
		return api.Double(number)
	}
	l := load{
		Topic: topic.String(), name: topic.Local, Partitions: stats.Field("metadata").Field("partitions").Int(),
		RateIn: rate("msgRateIn"), RateOut: rate("msgRateOut"), ThroughputIn: rate("msgThroughputIn"), ThroughputOut: rate("msgThroughputOut"),
		StorageSize: stats.Field("storageSize").Int(), Producers: len(stats.Field("publishers").Items),
	}
	if !topic.IsPersistent() {
		l.name = l.Topic
	}
	for _, subscription := range stats.Field("subscriptions").Items {
		if !rest.IsSystemSubscription(subscription.Key) {
			l.Subscriptions++
			l.Backlog += subscription.Field("msgBacklog").Int()
			l.Consumers += len(subscription.Field("consumers").Items)
		}
	}
	return l, err
}

func loadTable(loads []load) string {
	rows := make([][]string, len(loads))
	for i, l := range loads {
		rows[i] = []string{
			l.name, fmt.Sprint(l.Partitions), fmt.Sprintf("%.1f", l.RateIn), fmt.Sprintf("%.1f", l.RateOut), inUnits(float64(l.ThroughputIn)),
			inUnits(float64(l.ThroughputOut)), fmt.Sprint(l.Backlog), inUnits(float64(l.StorageSize)), fmt.Sprint(l.Producers), fmt.Sprint(l.Subscriptions), fmt.Sprint(l.Consumers),
		}
	}
	return output.Columns(strings.Fields("TOPIC PARTS IN/S OUT/S BYTES_IN/S BYTES_OUT/S BACKLOG STORED PRODS SUBS CONS"), rows)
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

// watchLoads redraws in place, and changes no mode of the terminal, so that any end leaves that usable.
func watchLoads(c *call, order string, interval time.Duration, size func() (width, height int)) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	var stop func()
	c.ctx, stop = signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	for isFirst := true; ; isFirst = false {
		loads, err := loadsOf(c, order)
		if c.ctx.Err() != nil {
			return nil
		} else if err != nil && isFirst {
			return err
		}
		view := fmt.Sprintf("%s  %d topics by %s  %s  (Ctrl-C ends)\n", c.namespace, len(loads), order, time.Now().Format(time.TimeOnly)) + loadTable(loads)
		if err != nil { // The broker may be back in a moment.
			view = output.Printable(err.Error()) + "\n"
		}
		width, height := size()
		if _, err := fmt.Fprint(c.session.Stdout, home, strings.ReplaceAll(clip(view, width, height), "\n", clearLine+"\n"), clearBelow); err != nil {
			return err
		}
		if err := c.session.letHolderLeave(); err != nil {
			return err
		}
		if delay.For(c.ctx, interval) != nil {
			return nil
		}
	}
}

// clip leaves the last row to the cursor, so that the screen never scrolls.
func clip(view string, width, height int) string {
	lines := strings.Split(strings.TrimSuffix(view, "\n"), "\n")
	if height > 1 {
		lines = lines[:min(len(lines), height-1)]
	}
	for i, line := range lines {
		if runes := []rune(line); width > 1 && len(runes) >= width {
			lines[i] = string(runes[:width-1])
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
