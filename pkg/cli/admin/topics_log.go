package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// topicLogCommands shorten, close, compact or move a topic's log.
func topicLogCommands() []command {
	topic := onTopic()
	stored := onPersistentTopic()
	keep := cmdline.Size("-s,--size-threshold", "How much of the newest data stays on the bookies, such as 10G").
		Required()
	wait := cmdline.Bool("-w,--wait-complete", "Wait until it has ended")
	return []command{
		{
			Name:  "truncate",
			Short: "Clear every backlog, and delete the ledgers that nothing needs",
			On:    topic,
			Call:  "DELETE ~/truncate",
		},
		{
			Name:  "trim-topic",
			Short: "Delete now the ledgers that retention no longer keeps",
			On:    topic,
			Call:  "POST ~/trim",
		},
		{
			Name: "terminate", Short: "Close a topic to new messages for ever", On: stored,
			Run: func(c *call) error {
				last, err := fetch[storedID](c, "POST ~/terminate")
				if err != nil {
					return err
				}
				return last.show(c.out, "Topic successfully terminated at "+last.String())
			},
		},
		{
			Name:  "partitioned-terminate",
			Short: "Close every partition to new messages for ever",
			On:    stored,
			Run:   terminatePartitions,
		},
		{
			Name:    "compact",
			Short:   "Start to compact a topic to the last message of each key",
			On:      stored,
			Example: "pulsar-admin topics compact prices && pulsar-admin topics compaction-status prices --wait-complete",
			Run: func(c *call) error {
				return c.show("PUT ~/compaction", asMessage("Topic compaction requested for "+c.topic.String()))
			},
		},
		{
			Name: "compaction-status", Short: "Show how a topic's last compaction went", On: stored, Flags: flags{wait},
			Run: func(c *call) error { return showJob(c, "Compaction", wait.Value) },
		},
		{
			Name:  "offload",
			Short: "Start to move a topic's older ledgers to long-term storage",
			On:    stored,
			Flags: flags{keep},
			Run:   func(c *call) error { return offloadLedgers(c, keep.Value) },
		},
		{
			Name: "offload-status", Short: "Show how a topic's last offload went", On: stored, Flags: flags{wait},
			Run: func(c *call) error { return showJob(c, "Offload", wait.Value) },
		},
	}
}

// storedID is a message id as the broker gives it.
type storedID struct {
	api.MessageID
	PartitionIndex int32 `json:"partitionIndex"`
}

func (id storedID) String() string { return fmt.Sprintf("%s:%d", id.MessageID, id.PartitionIndex) }

// show prints the id, for which Pulsar's form has the line.
func (id storedID) show(out output.Printer, line string) error {
	value, err := output.ValueOf(id)
	if err != nil {
		return err
	}
	return out.LineFor(value, line)
}

func terminatePartitions(c *call) error {
	last, err := fetch[map[int]storedID](c, "POST ~/terminate/partitions")
	if err != nil {
		return err
	}
	return c.out.Series(func(out output.Printer) error {
		for _, index := range slices.Sorted(maps.Keys(last)) {
			err := last[index].show(
				out,
				fmt.Sprintf("Topic %s successfully terminated at %s", c.topic.Partition(index), last[index]),
			)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// showJob reports on a job whose name, in lower case, is its path under the topic.
func showJob(c *call, job string, wait bool) error {
	name := strings.ToLower(job)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		progress, err := fetch[struct{ Status, LastError string }](c, "GET ~/"+name)
		state := output.ObjectOf(map[string]string{"status": progress.Status}).
			With("lastError", output.Text(progress.LastError))
		switch {
		case err != nil:
			return err
		case progress.Status == "NOT_RUN":
			return c.out.LineFor(state, job+" has not been run for "+c.topic.String()+" since broker startup")
		case progress.Status == "SUCCESS":
			return c.out.LineFor(state, job+" was a success")
		case progress.Status != "RUNNING":
			return errors.Join(c.out.LineFor(state, "Error in "+name),
				&api.Error{Reason: job + " failed: " + progress.LastError})
		case !wait:
			return c.out.LineFor(state, job+" is currently running")
		}
		if err := delay.For(c.ctx, pause); err != nil {
			return err
		}
	}
}

// offloadLedgers keeps the newest ledgers that fit in the size, and always the open one.
func offloadLedgers(c *call, keep int64) error {
	type ledger struct{ LedgerID, Size int64 }
	stats, err := fetch[struct {
		Ledgers           []ledger
		CurrentLedgerSize int64
	}](c, "GET ~/internalStats?metadata=false")
	if err != nil {
		return err
	}
	open := len(stats.Ledgers) - 1
	if open < 0 {
		return fmt.Errorf("the topic %s has no data", c.topic)
	}
	stats.Ledgers[open].Size = stats.CurrentLedgerSize
	for i, ledger := range slices.Backward(stats.Ledgers) {
		keep -= ledger.Size
		if keep < 0 {
			firstKept := storedID{api.MessageID{Ledger: stats.Ledgers[min(i+1, open)].LedgerID}, -1}
			if err := c.change("PUT ~/offload", api.PositionAt(firstKept.MessageID)); err != nil {
				return err
			}
			return c.out.Line(fmt.Sprintf("Offload triggered for %s for messages before %s", c.topic, firstKept))
		}
	}
	return c.out.Line("Nothing to offload")
}
