package admin

import (
	"errors"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/contexts"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// withExistenceFlag gives --if-not-exists to a command that creates, and --if-exists to one that deletes.
func (row command) withExistenceFlag() command {
	verb, _, _ := strings.Cut(row.Name, "-")
	plain := row
	switch {
	case verb == "create" && row.Name != "create-missed-partitions":
		flag := cmdline.Bool("--if-not-exists", "Succeed, and change nothing, if it exists")
		row.Flags = append(slices.Clip(row.Flags), flag)
		row.Run = func(c *call) error {
			if !flag.Value {
				return plain.run(c)
			}
			return plain.runUnlessThere(c)
		}
	case verb == "delete" || verb == "unsubscribe" || verb == "revoke":
		flag := cmdline.Bool("--if-exists", "Succeed if it does not exist")
		row.Flags = append(slices.Clip(row.Flags), flag)
		row.Run = func(c *call) error {
			c.mayBeMissing = flag.Value
			if flag.Value && row.Probe != "" {
				if _, err := c.send(row.Probe, nil); err != nil {
					return c.unlessMissing(err)
				}
			}
			return c.unlessMissing(plain.run(c))
		}
	}
	return row
}

func (c *call) unlessMissing(err error) error {
	if _, isUnknown := errors.AsType[contexts.MissingError](err); c.mayBeMissing && (isUnknown || api.IsMissing(err)) {
		return nil
	}
	return err
}

func (row command) runUnlessThere(c *call) error {
	if row.Probe != "" {
		if _, err := c.send(row.Probe, nil); !api.IsMissing(err) {
			return err
		}
	}
	err := row.run(c)
	if !api.IsAlreadyThere(err) {
		return err
	}
	if row.Name == "create" && c.topic.Local != "" || row.Name == "create-partitioned-topic" {
		warnOfOtherPartitions(c)
	}
	return nil
}

// warnOfOtherPartitions is for a topic that exists, but not as the script expects it.
func warnOfOtherPartitions(c *call) {
	wanted := int32(0)
	for _, flag := range c.flags {
		if flag.Describe().Name() == "--partitions" {
			wanted, _ = flag.Get().(int32)
		}
	}
	if metadata, err := fetch[api.PartitionedMetadata](c, "GET ~/partitions"); err == nil &&
		metadata.Partitions != wanted {
		c.warn("the topic exists with %d partitions, not %d", metadata.Partitions, wanted)
	}
}
