package pulsartest_test

// These are the manual's examples in Go. A test of package cli checks that each is here, word for word.

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestTheGoExampleOfTheRunningPage(t *testing.T) {
	t.Parallel()
	if err := produceInProcess(t.Context(), t.TempDir()); err != nil {
		t.Fatal(err)
	}
}

//nolint:errcheck // The example is kept short.
func produceInProcess(ctx context.Context, dir string) error {
	b, err := broker.Start(ctx, broker.Config{
		Dir:      dir,
		Settings: map[string]string{"brokerDeduplicationEnabled": "true"},
	})
	if err != nil {
		return err
	}
	defer b.Close()
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: b.ServiceURL()})
	defer must(client, err).Close()
	producer := must(client.CreateProducer(pulsar.ProducerOptions{Topic: "orders"}))
	_, err = producer.Send(ctx, &pulsar.ProducerMessage{Payload: []byte("hello")})
	return err
}

//nolint:revive // The example names each parameter for its reader.
func TestTheGoExampleOfTheSecurityPage(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	roleOfAPIKey := func(_ context.Context, key string) (string, error) {
		if key != "right" {
			return "", errors.New("no such key")
		}
		return "root", nil
	}
	b, err := broker.Start(ctx, broker.Config{
		Settings: map[string]string{"authorizationEnabled": "true", "superUserRoles": "root"},
		Authenticate: func(ctx context.Context, method, credentials string) (role string, err error) {
			return roleOfAPIKey(ctx, credentials)
		},
	})
	must(b, err)
	t.Cleanup(func() { must(0, b.Close()) })
	for key, want := range map[string]int{"right": 0, "wrong": 1} {
		args := []string{
			"--admin-url",
			b.AdminURL(),
			"--auth-plugin",
			"token",
			"--auth-params",
			"token:" + key,
			"tenants",
			"list",
		}
		if code := admin.Run(
			ctx,
			cli.Process{
				Args:   args,
				Env:    []string{"PULSAR_HOME=" + t.TempDir()},
				Stdout: t.Output(),
				Stderr: t.Output(),
			},
		); code != want {
			t.Errorf("the %s key: exit code %d, want %d", key, code, want)
		}
	}
}

func TestTheGoExampleOfTheTransactionsPage(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t, pulsartest.WithSetting("transactionCoordinatorEnabled", "true"))
	client, _ := pulsar.NewClient(pulsar.ClientOptions{URL: b.ServiceURL(), EnableTransaction: true})
	defer client.Close()
	debits, _ := client.CreateProducer(pulsar.ProducerOptions{Topic: "debits"})
	credits, _ := client.CreateProducer(pulsar.ProducerOptions{Topic: "credits"})

	transfer, _ := client.NewTransaction(time.Minute)
	for _, producer := range []pulsar.Producer{debits, credits} {
		message := &pulsar.ProducerMessage{Payload: []byte("10"), Transaction: transfer}
		if _, err := producer.Send(t.Context(), message); err != nil {
			t.Fatal(err)
		}
	}
	if err := transfer.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, topic := range []string{"debits", "credits"} {
		reader := must(
			client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()}),
		)
		if got := string(must(reader.Next(ctx)).Payload()); got != "10" {
			t.Errorf("%s has %q, want 10", topic, got)
		}
	}
}
