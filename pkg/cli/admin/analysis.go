package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// analysis is the flags of analyze-backlog.
type analysis struct {
	from         *cmdline.Value[api.MessageID]
	maxEntries   *cmdline.Value[int64]
	quiet, plain *cmdline.Value[bool]
}

func analyzeBacklogCommand(on target, subscription cmdline.Flag) command {
	a := analysis{
		from: messageIDFlag("--position,-p", "Start here instead of at the subscription's position"),
		maxEntries: cmdline.Int64("--backlog-scan-max-entries,-b",
			"Where the broker breaks off its scan, ask again until this many entries are counted").
			Check(positive[int64]("--backlog-scan-max-entries")),
		quiet: cmdline.Bool("--quiet,-q", "Do not print the counts so far before asking again"),
		plain: cmdline.Bool("--plain", "Print each document on one line"),
	}
	return command{
		Name: "analyze-backlog", Short: "Count a subscription's entries and messages by reading them", On: on,
		Flags:   flags{subscription, a.from, a.maxEntries, a.quiet, a.plain},
		Example: "pulsar-admin topics analyze-backlog orders -s billing --all-partitions",
		Run: func(c *call) error {
			total, err := a.scan(c, !a.quiet.Value && c.out.Format == "")
			if err != nil {
				return err
			}
			return a.print(c, total)
		},
	}.withAllPartitions(a.sumOfPartitions)
}

func (a analysis) print(c *call, counts output.Value) error {
	if a.plain.Value {
		return c.out.LineFor(counts, counts.WithoutNulls().Compact())
	}
	return c.out.JSON(counts)
}

func (a analysis) scan(c *call, showsProgress bool) (output.Value, error) {
	var start any
	if a.from.Given {
		start = positionInPartition(c, a.from.Value)
	}
	var total output.Value
	for {
		response, err := c.send("POST "+subscriptionPath+"/analyzeBacklog", start)
		if err != nil {
			return total, err
		}
		part, err := output.Parse(response.Body)
		if err != nil {
			return total, err
		}
		total = continued(total, part)
		isCutShort := part.Field("aborted").Text == "true" && part.Field("entries").Int() > 0
		if !isCutShort || total.Field("entries").Int() >= a.maxEntries.Value {
			return total, nil
		}
		last := messageIDFlag("lastMessageId", "")
		if err := last.Set(part.Field("lastMessageId").Text); err != nil {
			return total, err
		}
		last.Value.Entry++
		start = positionInPartition(c, last.Value)
		if showsProgress {
			if err := a.print(c, total); err != nil {
				return total, err
			}
		}
	}
}

// continued adds the next part of a scan to the earlier ones.
func continued(total, part output.Value) output.Value {
	if total.Kind == output.Null {
		return part
	}
	for _, field := range part.Items {
		switch {
		case field.Key == "firstMessageId" || field.Kind == output.Null:
		case field.Key == "aborted" || field.Kind != output.Literal:
			total = total.With(field.Key, field)
		default:
			total = total.With(field.Key, output.Number(total.Field(field.Key).Int()+field.Int()))
		}
	}
	return total
}

func (a analysis) sumOfPartitions(c *call, _ command, partitions []*call) error {
	if err := checkEnd(a.from, partitions); err != nil {
		return err
	}
	sum := output.Value{Kind: output.Object}
	each := output.Value{Kind: output.Object}
	for _, partition := range partitions {
		counts, err := a.scan(partition, false)
		if err != nil {
			return err
		}
		counts.Key = partition.topic.String()
		each.Items = append(each.Items, counts)
		for _, field := range counts.Items {
			soFar := sum.Field(field.Key)
			switch {
			case field.Key == "aborted":
				sum = sum.With(field.Key, output.Bool(soFar.Text == "true" || field.Text == "true"))
			case field.Kind == output.Literal:
				sum = sum.With(field.Key, output.Number(soFar.Int()+field.Int()))
			}
		}
	}
	return a.print(c, sum.With("partitions", each))
}
