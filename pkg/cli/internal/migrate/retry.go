package migrate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	// patience is how long a failure that may pass is tried again, while nothing is gained.
	patience                 = 30 * time.Second
	firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
)

// persist tries again after a failure that may pass, as when a topic moves to another broker. Any work can start over.
func (l *log) persist(ctx context.Context, work func(*log, context.Context) error) error {
	return retry(ctx, mayPass, l.stored.Load, func() error { return work(l, ctx) })
}

// awaitOwners is for work on the set-up, where any other failure is reported at once, since it may be a wrong address.
func awaitOwners(ctx context.Context, work func() error) error {
	return retry(ctx, api.IsBetweenOwners, func() int64 { return 0 }, work)
}

func retry(ctx context.Context, isWorthIt func(error) bool, progress func() int64, work func() error) error {
	var failingSince time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		before := progress()
		err := work()
		if failingSince.IsZero() || progress() > before {
			failingSince = time.Now()
			pause = firstPause
		}
		if err == nil || !isWorthIt(err) || time.Since(failingSince) > patience {
			return err
		}
		if err := delay.For(ctx, pause); err != nil {
			return err
		}
	}
}

func mayPass(err error) bool {
	if refused, ok := errors.AsType[*peer.Error](err); ok {
		return !slices.Contains([]pb.ServerError{
			pb.ServerError_AuthenticationError,
			pb.ServerError_AuthorizationError,
			pb.ServerError_NotAllowedError,
			pb.ServerError_IncompatibleSchema,
			pb.ServerError_TopicTerminatedError,
			pb.ServerError_ProducerBlockedQuotaExceededException,
			pb.ServerError_TopicNotFound,
		}, refused.Code)
	}
	if _, isDistrust := errors.AsType[rest.DistrustError](err); isDistrust {
		return false
	}
	_, isRefusal := errors.AsType[refusal](err)
	return api.IsBetweenOwners(err) || !isRefusal && !errors.Is(err, peer.ErrTooLarge) && api.StatusOf(err)/100 != 4
}
