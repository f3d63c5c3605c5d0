// Package refusal has the errors of the binary protocol, whose codes decide whether a client tries again.
package refusal

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Error is a refusal on the binary protocol.
type Error struct {
	Code    pb.ServerError
	Message string
	// Holders are the clients that have what was asked for.
	Holders []Holder
}

// Holder is a client that may have gone without closing its connection.
type Holder interface {
	// Probe asks whether the client is still there. If not, it closes what the client had open before it returns.
	Probe() (alive bool)
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal with a formatted message.
func New(code pb.ServerError, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotAllowed is New with the code on which a client gives up.
func NotAllowed(format string, args ...any) *Error {
	return New(pb.ServerError_NotAllowedError, format, args...)
}

// Is reports whether the error is a refusal, as opposed to a failure.
func Is(err error) bool { return is[*Error](err) }

// Of gives any error a code.
func Of(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	return &Error{Code: codeOf(err), Message: err.Error()}
}

func codeOf(err error) pb.ServerError {
	switch status := api.StatusOf(err); {
	case status == http.StatusNotFound:
		return pb.ServerError_TopicNotFound
	case status == http.StatusServiceUnavailable:
		return pb.ServerError_ServiceNotReady
	case status != 0:
		return pb.ServerError_NotAllowedError
	case errors.Is(err, storage.ErrFull):
		// On this code alone every official client fails its pending sends with the text, and goes on reconnecting.
		return pb.ServerError_ProducerBlockedQuotaExceededException
	case is[names.InvalidError](err):
		return pb.ServerError_InvalidTopicName
	case is[schema.IncompatibleError](err) || is[schema.InvalidError](err):
		return pb.ServerError_IncompatibleSchema
	case is[subscription.BusyError](err):
		return pb.ServerError_ConsumerBusy
	case is[subscription.AssignError](err):
		return pb.ServerError_ConsumerAssignError
	}
	return pb.ServerError_PersistenceError
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Displacing tries once more if the attempt was refused for a holder that turns out to be gone.
func Displacing[T any](attempt func() (T, error)) (T, error) {
	result, err := attempt()
	if err == nil {
		return result, nil
	}
	for _, holder := range Of(err).Holders {
		if !holder.Probe() {
			return attempt()
		}
	}
	return result, err
}
