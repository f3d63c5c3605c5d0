package web

import (
	"io"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
)

// maxUpload bounds what is read of an upload that is refused.
const maxUpload = 1 << 30

// refuseMissingFeature answers every route of a feature as Pulsar does while that is off. It is nil for any other path.
func (s *Server) refuseMissingFeature(r *http.Request) (refusal error) {
	path, isAdmin := strings.CutPrefix(r.URL.Path, "/admin/")
	feature, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "v2/"), "v3/"), "/")
	if !isAdmin {
		return nil
	}
	switch feature {
	case "functions", "sources", "source", "sinks", "sink", "worker", "worker-stats":
		refusal = api.Conflict("Pulsar Function Worker is not enabled, probably functionsWorkerEnabled is set to false")
	case "packages":
		refusal = api.Refuse(http.StatusServiceUnavailable, "Package Management Service is not enabled in the broker.")
	case "transactions":
		if s.Engine.Settings().Transactions {
			return nil
		}
		refusal = transactionsOff()
	default:
		return nil
	}
	// A client that is still sending would see a broken connection instead of the reason.
	_, _ = io.CopyN(io.Discard, r.Body, maxUpload)
	return refusal
}
