package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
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

// IsBetweenOwners reports whether Apache Pulsar refused a request because its topic was being unloaded.
// The status is that of a mistake, but it passes.
func IsBetweenOwners(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == http.StatusPreconditionFailed &&
		(strings.Contains(refusal.Reason, "Can't find owner for topic") || strings.Contains(refusal.Reason, "Failed to find ownership for"))
}

// WarningHeader carries what the bundled broker has to say about a request that it accepted.
const WarningHeader = "X-Pulsarkit-Warning"
