package admin

import (
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// onPartitions is what a command does under --all-partitions. plain is the command without the flag.
// A topic that is not partitioned is its own only partition.
type onPartitions func(c *call, plain command, partitions []*call) error

// withAllPartitions is for a command that brokers refuse on a partitioned topic.
func (row command) withAllPartitions(run onPartitions) command {
	all := cmdline.Bool("--all-partitions", "Take a partitioned topic, and work on each of its partitions")
	plain := row
	row.Flags = append(slices.Clip(row.Flags), all)
	row.Run = func(c *call) error {
		if !all.Value {
			return c.hintAtAllPartitions(plain.run(c))
		}
		partitions, err := c.partitionCalls()
		if err != nil {
			return err
		}
		return run(c, plain, partitions)
	}
	return row
}

func (c *call) partitionCount() (int, error) {
	metadata, err := fetch[api.PartitionedMetadata](c, "GET ~/partitions")
	return int(metadata.Partitions), err
}

func (c *call) hintAtAllPartitions(refusal error) error {
	status := api.StatusOf(refusal)
	if status != http.StatusMethodNotAllowed && status != http.StatusNotFound {
		return refusal
	}
	// Some refusals say only that the topic is not found.
	count, _ := c.partitionCount()
	if count == 0 {
		return refusal
	}
	return hintedError{refusal, "Add --all-partitions to work on each partition of " + c.topic.String() + "."}
}

func (c *call) partitionCalls() ([]*call, error) {
	count, err := c.partitionCount()
	if err != nil {
		return nil, err
	}
	if count == 0 {
		own := *c
		return []*call{&own}, nil
	}
	calls := make([]*call, count)
	for index := range calls {
		own := *c
		own.topic = c.topic.Partition(index)
		own.path = rest.TopicPath(own.topic)
		own.isOneOfSeveral = true
		calls[index] = &own
	}
	return calls, nil
}

// checkEnd refuses the id of a message, which means something in one partition only.
func checkEnd(id *cmdline.Value[api.MessageID], partitions []*call) error {
	isEnd := id.Value == api.Earliest() || id.Value == api.Latest()
	if id.Given && !isEnd && partitions[0].isOneOfSeveral {
		return cmdline.Usagef("With --all-partitions, %s is earliest or latest: an id belongs to one partition",
			id.Name())
	}
	return nil
}

func runOnEach(plain command, partitions []*call, id *cmdline.Value[api.MessageID]) error {
	if err := checkEnd(id, partitions); err != nil {
		return err
	}
	for _, partition := range partitions {
		if err := plain.run(partition); err != nil {
			return hintedError{
				err,
				"It failed on " + partition.topic.String() + ". The partitions before that one are done.",
			}
		}
	}
	return nil
}

// messagesOfEach passes over the empty partitions, unless all are empty.
func messagesOfEach(c *call, plain command, partitions []*call) error {
	return c.out.Series(func(out output.Printer) error {
		var refusals []error
		for _, partition := range partitions {
			partition.out = out
			err := plain.run(partition)
			if api.StatusOf(err) == http.StatusPreconditionFailed {
				refusals = append(refusals, err)
			} else if err != nil {
				return err
			}
		}
		if len(refusals) == len(partitions) {
			return refusals[0]
		}
		return nil
	})
}

// answersOfEach returns an object with each partition's answer under its name.
func answersOfEach(plain command, partitions []*call) (output.Value, error) {
	answers := output.Value{Kind: output.Object}
	for _, partition := range partitions {
		plain.Print = parsed(func(_ output.Printer, answer output.Value) error {
			answer.Key = partition.topic.String()
			answers.Items = append(answers.Items, answer)
			return nil
		})
		if err := plain.run(partition); err != nil {
			return output.Value{}, err
		}
	}
	return answers, nil
}

func idOfEach(c *call, plain command, partitions []*call) error {
	ids, err := answersOfEach(plain, partitions)
	if err != nil {
		return err
	}
	return c.out.JSON(ids.Each(func(id output.Value) output.Value {
		if id.Kind == output.Null {
			return id
		}
		return id.AsMessageID()
	}))
}

func sumOfSizes(from *cmdline.Value[api.MessageID]) onPartitions {
	return func(c *call, plain command, partitions []*call) error {
		if err := checkEnd(from, partitions); err != nil {
			return err
		}
		sizes, err := answersOfEach(plain, partitions)
		if err != nil {
			return err
		}
		var total int64
		for _, size := range sizes.Items {
			total += size.Int()
		}
		return c.out.JSON(output.Number(total))
	}
}
