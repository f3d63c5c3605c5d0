package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// text is an answer that is written as it is. Pulsar labels even that as JSON.
type text string

// streamed writes an answer that is too large to be held. A client that has gone needs no more of it.
type streamed func(io.Writer)

// accepted is a value that is written as JSON, with status 202.
type accepted struct{ value any }

// An empty answer is 200 to a GET and 204 to a change, except on the routes where Pulsar has it the other way round.
type (
	noContent struct{}
	emptyOK   struct{}
)

// writeResult fails only before it has written anything.
func writeResult(w http.ResponseWriter, r *http.Request, result any) (err error) {
	var body []byte
	status := http.StatusOK
	if wrapped, ok := result.(accepted); ok {
		status = http.StatusAccepted
		result = wrapped.value
	}
	switch result := result.(type) {
	case nil:
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.WriteHeader(http.StatusNoContent)
		}
		return nil
	case emptyOK:
		return nil
	case noContent:
		w.WriteHeader(http.StatusNoContent)
		return nil
	case streamed:
		result(w)
		return nil
	case text:
		body = []byte(result)
	default:
		body, err = api.Marshal(result)
		if err != nil {
			return err
		}
	}
	write(w, status, body)
	return nil
}

func write(w http.ResponseWriter, status int, body []byte) {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has gone needs no answer.
}

func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*api.Error](withStatus(err))
	if !ok {
		s.Logger.Error("a request failed", "method", r.Method, "path", loggedPath(r), "error", err)
		refusal = &api.Error{Status: http.StatusInternalServerError, Reason: err.Error()}
	}
	w.Header().Del(api.WarningHeader)
	w.Header().Del("Content-Type")
	body, _ := api.Marshal(refusal) // It is one string.
	write(w, refusal.Status, body)
}

// withStatus turns the refusals of packages that know nothing of HTTP into an *api.Error.
// It leaves any other error as it is.
func withStatus(err error) error {
	switch {
	case errors.As(err, new(names.InvalidError)):
		return invalidTopicName(err)
	case errors.As(err, new(schema.IncompatibleError)):
		return api.Conflict("%v", err)
	case errors.As(err, new(schema.InvalidError)):
		return api.Refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return err
}

func invalidTopicName(cause error) error { return api.Invalid("Topic name is not valid: %v", cause) }

// fullNames is never nil, so it is written as an array.
func fullNames[T fmt.Stringer](list []T, err error) ([]string, error) {
	texts := make([]string, len(list))
	for i, name := range list {
		texts[i] = name.String()
	}
	return texts, err
}

// notFoundAs gives a 404 the reason, if there is one, that Pulsar gives on this route.
func notFoundAs(err error, reason string) error {
	if reason != "" && api.StatusOf(err) == http.StatusNotFound {
		return api.NotFound("%s", reason)
	}
	return err
}
