package pulsarscript

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/internal/controlled"
)

var errUsage = errors.New("usage: pulsartest advance DURATION | restart | reset | FAULT [--topic TOPIC], " +
	"where FAULT is drop-connections | fail-publishes COUNT | delay-receipts DURATION | lose-receipts COUNT")

func control(b *controlled.Broker, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "advance":
		by, err := cmdline.ParseLength(args[1])
		if err != nil {
			return err
		}
		return b.Advance(by)
	case slices.Equal(args, []string{"restart"}):
		return b.Restart()
	case slices.Equal(args, []string{"reset"}):
		_, err := b.Reset()
		return err
	}
	at := slices.Index(args, "--topic")
	if at < 0 {
		return fault(b, names.Topic{}, args)
	}
	if at == len(args)-1 {
		return errUsage
	}
	topic, err := names.ParseTopic(args[at+1])
	if err != nil {
		return err
	}
	return fault(b, topic, slices.Concat(args[:at], args[at+2:]))
}

func fault(b *controlled.Broker, topic names.Topic, args []string) error {
	counted := map[string]func(names.Topic, int) error{
		"fail-publishes": b.FailPublishes,
		"lose-receipts":  b.LoseReceipts,
	}
	switch {
	case slices.Equal(args, []string{"drop-connections"}):
		return b.DropConnections(topic)
	case len(args) == 2 && args[0] == "delay-receipts":
		length, err := cmdline.ParseLength(args[1])
		if err != nil {
			return err
		}
		return b.DelayReceipts(topic, length)
	case len(args) == 2 && counted[args[0]] != nil:
		count, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("%s is not a count", cmdline.Quote(args[1]))
		}
		return counted[args[0]](topic, count)
	}
	return errUsage
}
