package api

import (
	"net/http"
	"strings"
)

// IsAlreadyThere reports whether a creation was refused because the thing exists. Other conflicts have the same status.
func IsAlreadyThere(err error) bool {
	status := StatusOf(err)
	return (status == http.StatusConflict || status == http.StatusBadRequest) &&
		strings.Contains(err.Error(), "already exist")
}

// IsMissing reports whether a broker said that a thing does not exist.
// A 404 without a reason may be any server's, at a wrong address.
func IsMissing(err error) bool {
	if StatusOf(err) == http.StatusPreconditionFailed { // Pulsar answers so for what lies under a missing cluster.
		return strings.Contains(err.Error(), "does not exist")
	}
	return StatusOf(err) == http.StatusNotFound && !strings.HasPrefix(err.Error(), "HTTP 404")
}
