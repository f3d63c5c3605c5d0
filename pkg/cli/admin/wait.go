package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// notYet is a condition that may still come true.
type notYet struct{ error }

func waitCommand() command {
	drained := cmdline.New(
		"--drained",
		"topic",
		"Wait instead until this topic's subscriptions have acknowledged all of its messages",
		parsePersistentTopic,
	)
	subscription := cmdline.String("-s,--subscription", "With --drained: only this subscription")
	limit := cmdline.Length("--timeout", "How long to wait before failing").
		Default("60s").
		Check(positive[time.Duration]("The timeout"))
	return command{
		Name:    "wait",
		Short:   "Wait until the broker is ready, or a backlog is drained",
		Flags:   flags{drained, subscription, limit},
		Example: "pulsar-admin wait --drained orders -s billing --timeout 2m",
		Run: func(c *call) error {
			switch {
			case drained.Given:
				return c.await(limit.Value, func(ctx context.Context, client *rest.Client) error {
					return checkDrained(ctx, client, drained.Value, subscription)
				})
			case subscription.Given:
				return cmdline.Usagef("--subscription needs --drained, which names its topic")
			}
			return c.await(limit.Value, new(readiness).check)
		},
	}
}

// await goes on through all that a broker which is starting, or restarting, may do.
func (c *call) await(patience time.Duration, check func(context.Context, *rest.Client) error) error {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	last := errors.New("the broker did not answer")
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		client, err := c.session.connect(c.ctx)
		if err == nil {
			err = check(ctx, client)
		} else if _, isStopped := errors.AsType[*connect.StoppedError](err); !isStopped {
			return err
		}
		if err == nil {
			return nil
		}
		if isFinal(err) {
			return err
		} else if ctx.Err() == nil {
			last = err
		}
		if err := c.session.forgetUnreachable(err); err != nil {
			return err
		}
		if err := c.session.letHolderLeave(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			if c.ctx.Err() != nil {
				return context.Cause(c.ctx)
			}
			return fmt.Errorf("gave up after %v: %s", patience, last.Error()) // Its status must not make it a refusal.
		case <-time.After(pause):
		}
	}
}

// isFinal is true of a refusal that waiting will not change.
func isFinal(err error) bool {
	_, isEarly := errors.AsType[notYet](err)
	_, isDistrust := errors.AsType[rest.DistrustError](err)
	return isDistrust ||
		!isEarly && !api.IsBetweenOwners(err) && api.StatusOf(err) != 0 &&
			api.StatusOf(err) < http.StatusInternalServerError
}

// namespacePatience is how long Apache's standalone may take over its namespaces.
// After that, pulsar/system must have been deleted.
const namespacePatience = 20 * time.Second

type readiness struct {
	// missingSince is when a broker that says it is ready was first seen without pulsar/system.
	missingSince time.Time
}

func (r *readiness) withoutNamespaces(ctx context.Context, client *rest.Client) error {
	answer, err := client.Do(ctx, rest.Request{Method: http.MethodGet, Path: "/admin/v2/brokers/version"})
	if r.missingSince.IsZero() {
		r.missingSince = time.Now()
	}
	// The bundled broker opens no port until it has made them.
	if err == nil && version.IsOurs(string(answer.Body)) || time.Since(r.missingSince) > namespacePatience {
		return nil
	}
	return notYet{errors.New("the standalone has not created its namespaces")}
}

func (r *readiness) check(ctx context.Context, client *rest.Client) error {
	_, err := client.Do(ctx, rest.Request{Method: http.MethodGet, Path: "/admin/v2/brokers/ready"})
	if api.StatusOf(err) == http.StatusNotFound { // Apache's broker opens its port before it has its routes.
		return notYet{errors.New("the server there has no admin API")}
	} else if err != nil {
		return err
	}
	// Apache's standalone says that it is ready before it creates its cluster, public/default and, last of all,
	// pulsar/system.
	clusters, err := rest.Get[[]string](ctx, client, "/admin/v2/clusters")
	if err == nil && (len(clusters) == 0 || slices.Equal(clusters, []string{"standalone"})) {
		_, err = rest.Get[output.Value](ctx, client, "/admin/v2/namespaces/pulsar/system/bundles")
	}
	switch api.StatusOf(err) {
	case http.StatusNotFound:
		return r.withoutNamespaces(ctx, client)
	case http.StatusUnauthorized, http.StatusForbidden: // Only a super user can look further.
		return nil
	}
	return err
}

func checkDrained(ctx context.Context, client *rest.Client, topic names.Topic, only *cmdline.Value[string]) error {
	metadata, err := rest.Get[api.PartitionedMetadata](ctx, client, rest.TopicPath(topic)+"/partitions")
	if err != nil {
		return err
	}
	listed := rest.ListedTopic{Topic: topic, IsPartitioned: metadata.Partitions > 0}
	stats, err := rest.Get[output.Value](
		ctx,
		client,
		listed.StatsPath()+"?getPreciseBacklog=true&perPartition=false&subscriptionBacklogSize=false",
	)
	if err != nil {
		return err
	}
	subscriptions := slices.DeleteFunc(stats.Field("subscriptions").Sorted().Items, func(s output.Value) bool {
		if only.Given {
			return s.Key != only.Value
		}
		return rest.IsSystemSubscription(s.Key) || s.Field("isDurable").Text == "false"
	})
	// Its consumer may be starting, and a topic that nobody reads is not drained.
	if len(subscriptions) == 0 && only.Given {
		return notYet{fmt.Errorf("the topic has no subscription %s", cmdline.Quote(only.Value))}
	} else if len(subscriptions) == 0 {
		return notYet{errors.New("the topic has no subscription")}
	}
	for _, s := range subscriptions {
		if backlog := s.Field("msgBacklog").Int(); backlog > 0 {
			return notYet{fmt.Errorf("the subscription %s has a backlog of %d", cmdline.Quote(s.Key), backlog)}
		}
	}
	return nil
}
