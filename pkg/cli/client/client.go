// Package client is pulsar-client, which produces and consumes messages with pulsar-client-go.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/internal/version"
)

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, process cli.Process) int {
	s := &session{
		Process: process, embedded: connect.EmbeddedFlag(),
		url: cmdline.String("--url", "The broker's address; else brokerServiceUrl in client.conf, else pulsar://localhost:6650"),
	}
	root := &cmdline.Command{
		Name: "pulsar-client", Short: "Produce and consume messages", Flags: []cmdline.Flag{s.url, s.embedded},
		Children: func() []*cmdline.Command { return []*cmdline.Command{s.produceCommand(), s.consumeCommand()} },
	}
	program := cmdline.Program{Root: root, Version: "Current version of pulsar client is: " + version.Full(), Stdout: process.Stdout, Stderr: process.Stderr}
	err := program.Execute(ctx, process.Args)
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(process.Stderr, err) // There is nowhere else to say it.
	if cmdline.IsUsage(err) {
		return 2
	}
	return 255
}

type session struct {
	cli.Process
	url, embedded *cmdline.Value[string]
}

// counting runs work with a client, and prints how many messages it handled, even if it failed.
func (s *session) counting(ctx context.Context, verb string, work func(pulsar.Client, *int) error) (err error) {
	config, err := connect.Load(s.Env, s.Stderr, s.embedded, s.url)
	if err != nil {
		return err
	}
	options := pulsar.ClientOptions{
		URL: cmp.Or(s.url.Value, config.Get("brokerServiceUrl", "webServiceUrl", "serviceUrl"), "pulsar://localhost:6650"), Logger: log.DefaultNopLogger(),
	}
	if config.EmbeddedDir != "" {
		lease, failure := config.Embed(ctx)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, lease.Close()) }()
		options.URL, options.Authentication = lease.ServiceURL, pulsar.NewAuthenticationToken(lease.Token)
	}
	client, err := pulsar.NewClient(options)
	if err != nil {
		return err
	}
	defer client.Close()
	count := 0
	err = work(client, &count)
	_, failure := fmt.Fprintf(s.Stdout, "%d messages successfully %s\n", count, verb)
	return errors.Join(err, failure)
}

func (s *session) produceCommand() *cmdline.Command {
	messages := cmdline.List("-m,--messages", "The messages").Required()
	key := cmdline.String("-k,--key", "The key of each message")
	return &cmdline.Command{
		Name: "produce", Short: "Send messages to a topic", Args: []string{"topic"}, Flags: []cmdline.Flag{messages, key},
		Run: func(ctx context.Context, args []string) error {
			return s.counting(ctx, "produced", func(client pulsar.Client, count *int) error {
				producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: args[0], DisableBatching: true})
				if err != nil {
					return err
				}
				defer producer.Close()
				for _, message := range messages.Value {
					if _, err := producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte(message), Key: key.Value}); err != nil {
						return err
					}
					*count++
				}
				return nil
			})
		},
	}
}

func (s *session) consumeCommand() *cmdline.Command {
	name := cmdline.String("-s,--subscription-name", "The subscription").Required()
	return &cmdline.Command{
		Name: "consume", Short: "Print a message from a topic", Args: []string{"topic"}, Flags: []cmdline.Flag{name},
		Run: func(ctx context.Context, args []string) error {
			return s.counting(ctx, "consumed", func(client pulsar.Client, count *int) error {
				consumer, err := client.Subscribe(pulsar.ConsumerOptions{Topic: args[0], SubscriptionName: name.Value})
				if err != nil {
					return err
				}
				defer consumer.Close()
				message, err := consumer.Receive(ctx)
				if err != nil {
					return err
				}
				if _, err := fmt.Fprintf(s.Stdout, "----- got message -----\npublishTime:[%d], eventTime:[0], key:[%s], properties:[], content:%s\n",
					message.PublishTime().UnixMilli(), cmp.Or(message.Key(), "null"), message.Payload()); err != nil {
					return err
				}
				*count++
				return consumer.Ack(message)
			})
		},
	}
}
