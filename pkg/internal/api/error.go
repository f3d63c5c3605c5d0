package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is a refusal by the admin API. Scripts match its reason, so the spelling is Pulsar's.
type Error struct {
	Status int    `json:"-"`
	Reason string `json:"reason"`
}

func (e *Error) Error() string { return e.Reason }

// Refuse returns an *Error.
func Refuse(status int, format string, args ...any) error {
	return &Error{Status: status, Reason: fmt.Sprintf(format, args...)}
}

// NotFound is a refusal with status 404.
func NotFound(format string, args ...any) error { return Refuse(http.StatusNotFound, format, args...) }

// Conflict is a refusal with status 409.
func Conflict(format string, args ...any) error { return Refuse(http.StatusConflict, format, args...) }

// Invalid is a refusal with status 412, which Pulsar gives to most values that it does not accept.
func Invalid(format string, args ...any) error {
	return Refuse(http.StatusPreconditionFailed, format, args...)
}

// NotAllowed is a refusal with status 405.
func NotAllowed(format string, args ...any) error {
	return Refuse(http.StatusMethodNotAllowed, format, args...)
}

// StatusOf returns the status of a refusal, or 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// WarningHeader carries what the bundled broker has to say about a request that it accepted.
const WarningHeader = "X-Pulsarkit-Warning"
