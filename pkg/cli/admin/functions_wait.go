package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// statusInterval is short, because a Python instance starts in a fraction of a second.
const statusInterval = 20 * time.Millisecond

// withWait gives --wait to the command that creates a function, or updates one.
func (row command) withWait() command {
	wait := cmdline.Bool("--wait", "Return once every instance runs, and fail with the reason if one cannot start")
	limit := cmdline.Length("--wait-timeout", "With --wait: how long to wait before failing").
		Default("60s").Check(positive[time.Duration]("The timeout"))
	plain := row
	row.Flags = append(slices.Clip(row.Flags), wait, limit)
	row.Run = func(c *call) error {
		if limit.Given && !wait.Value {
			return cmdline.Usagef("--wait-timeout needs --wait")
		}
		err := plain.run(c)
		isThere := err == nil || api.IsAlreadyThere(err) && c.isGiven("--if-not-exists")
		if !isThere || !wait.Value {
			return err
		}
		return c.awaitInstances(limit.Value)
	}
	return row
}

func (c *call) isGiven(name string) bool {
	return slices.ContainsFunc(c.flags, func(flag cmdline.Flag) bool {
		return flag.Describe().Given && flag.Describe().Name() == name
	})
}

func (c *call) awaitInstances(patience time.Duration) error {
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return err
	}
	if lease := c.session.client.Lease; lease != nil && lease.Private {
		return errors.New("the function is stored, but --wait needs a daemon: an in-process broker runs no instances")
	}
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	last := errors.New("the broker did not answer")
	for {
		status, err := rest.Get[function.Status](ctx, client, c.path+"/status")
		if isFinal(err) {
			return err
		}
		if err == nil {
			err = checkInstances(status)
			if _, isEarly := errors.AsType[notYet](err); !isEarly {
				return err
			}
		}
		if ctx.Err() == nil {
			last = err
		}
		if delay.For(ctx, statusInterval) != nil {
			return fmt.Errorf("gave up after %v: %s", patience, last.Error()) // Its status must not make it a refusal.
		}
	}
}

// checkInstances returns a notYet while an instance is starting for the first time.
func checkInstances(status function.Status) (err error) {
	if len(status.Instances) < status.NumInstances {
		err = notYet{errors.New("not every instance has been assigned to a worker")}
	}
	for _, instance := range status.Instances {
		s := instance.Status
		isStopped := s.Error == "" && s.LatestUser == nil // One that was stopped on purpose has no lists.
		switch {
		case s.Running || isStopped:
		case s.Restarts > 0:
			return fmt.Errorf("the function is stored, but instance %d does not start: %s", instance.ID, s.Error)
		default:
			err = notYet{fmt.Errorf("instance %d is not running", instance.ID)}
		}
	}
	return err
}
