package engine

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

// Refusal is an error on the binary protocol. The code decides whether a client tries again.
type Refusal struct {
	Code    pb.ServerError
	Message string
	// Holders are the clients that have what was asked for.
	Holders []Client
}

func (r *Refusal) Error() string { return r.Message }

func refuse(code pb.ServerError, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsRefusal gives any error a code.
func AsRefusal(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	code := pb.ServerError_PersistenceError
	switch status := api.StatusOf(err); {
	case status == http.StatusNotFound:
		code = pb.ServerError_TopicNotFound
	case status == http.StatusServiceUnavailable:
		code = pb.ServerError_ServiceNotReady
	case status != 0:
		code = pb.ServerError_NotAllowedError
	case errors.Is(err, storage.ErrFull):
		// On this code alone every official client fails its pending sends with the text, and goes on reconnecting.
		code = pb.ServerError_ProducerBlockedQuotaExceededException
	case is[names.InvalidError](err):
		code = pb.ServerError_InvalidTopicName
	case is[schema.IncompatibleError](err) || is[schema.InvalidError](err):
		code = pb.ServerError_IncompatibleSchema
	case is[subscription.BusyError](err):
		code = pb.ServerError_ConsumerBusy
	case is[subscription.AssignError](err):
		code = pb.ServerError_ConsumerAssignError
	}
	return &Refusal{Code: code, Message: err.Error()}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func topicNotFound(name names.Topic) error { return api.NotFound("Topic %s not found", name) }

func subscriptionNotFound(name string, topic names.Topic) error {
	return api.NotFound("Subscription %s not found for topic %s", name, topic)
}

// Pulsar words a missing namespace in one way on namespaces, and in another on topics.
func namespaceDoesNotExist() error { return api.NotFound("Namespace does not exist") }
func namespaceNotFound() error     { return api.NotFound("Namespace not found") }
