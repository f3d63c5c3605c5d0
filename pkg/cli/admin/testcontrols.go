package admin

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func testCommands() []command {
	return []command{
		controlCommand(command{
			Name: "advance", Short: "Move the broker's clock forward, and apply all that has become due",
			Example: "pulsar-admin test advance 24h",
		}, "length"),
		faultCommand(command{
			Name: "drop-connections", Short: "Cut producers and consumers off, as a network would",
			Example: "pulsar-admin test drop-connections --topic orders",
		}, ""),
		faultCommand(command{
			Name: "fail-publishes", Short: "Make the next publishes fail and store nothing; 0 ends that",
			Example: "pulsar-admin test fail-publishes 2",
		}, "count"),
		faultCommand(command{
			Name: "delay-receipts", Short: "Store each publish at once, and confirm it only after a time; 0 ends that",
			Example: "pulsar-admin test delay-receipts 5s",
		}, "length"),
		faultCommand(command{
			Name: "lose-receipts", Short: "Store the next publishes, and never confirm them; 0 ends that",
			Example: "pulsar-admin test lose-receipts 1 --topic orders",
		}, "count"),
		controlCommand(command{
			Name: "restart", Short: "Stop the broker and start it again, with the same data, ports, clock and faults",
		}, ""),
		controlCommand(command{
			Name:  "reset",
			Short: "Go back to the state after the set-up file: delete the data, end the faults, put the clock back",
		}, ""),
	}
}

// faultCommand is controlCommand with the flag --topic.
func faultCommand(row command, argument string) command {
	topic := cmdline.New("--topic", "topic", "Only on this topic, or on its partitions", names.ParseTopic)
	row.Flags = flags{topic}
	return controlCommand(row, argument)
}

// controlCommand completes a row. The argument is named as its query parameter is, and may be empty.
func controlCommand(row command, argument string) command {
	row.Long = row.Short + ".\n\nIt needs a bundled broker under 'pulsar-daemon run', or one with testControlsEnabled=true."
	if argument != "" {
		row.On.args = []string{argument}
	}
	row.Run = func(c *call) error {
		query := url.Values{}
		if argument != "" {
			value, err := controlArgument(argument, c.args[0])
			if err != nil {
				return cmdline.Usagef("%v", err)
			}
			query.Set(argument, value)
		}
		if len(row.Flags) > 0 {
			if topic, isGiven := row.Flags[0].Get().(names.Topic); isGiven {
				query.Set("topic", topic.String())
			}
		}
		err := c.change("POST "+api.ControlsPath+row.Name+"?"+query.Encode(), nil)
		if api.StatusOf(err) == http.StatusNotFound {
			return api.NotFound("%v: only the bundled broker has test controls, "+
				"under 'pulsar-daemon run' or with testControlsEnabled=true", err)
		}
		return err
	}
	return row
}

func controlArgument(name, text string) (string, error) {
	if name == "length" {
		length, err := cmdline.ParseLength(text)
		return length.String(), err
	}
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return "", cmdline.Usagef("%s is not a count of 0 or more", cmdline.Quote(text))
	}
	return strconv.FormatUint(count, 10), nil
}
