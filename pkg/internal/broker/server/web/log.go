package web

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// eventOf words the changes that people most often ask about. It goes by the end of a route's pattern.
func eventOf(pattern string) string {
	method, path, _ := strings.Cut(pattern, " ")
	_, rest, isOnTopic := strings.Cut(path, "/{topic}")
	if !isOnTopic || !strings.Contains(path, "persistent/") || !strings.HasPrefix(path, "/admin") {
		return "a request has made a change"
	}
	switch method + " " + rest {
	case "PUT ", "PUT /partitions":
		return "created a topic"
	case "DELETE ", "DELETE /partitions":
		return "deleted a topic"
	case "PUT " + subscriptionPath:
		return "created a subscription"
	case "DELETE " + subscriptionPath:
		return "deleted a subscription"
	}
	return "a request has made a change"
}

// isReading is true for the requests that change nothing, some of which Pulsar gives another method than GET.
// A publish is logged by its producer.
func isReading(pattern string) bool {
	return strings.HasPrefix(pattern, http.MethodGet) || strings.HasPrefix(pattern, "POST /topics/") ||
		strings.HasSuffix(pattern, "/analyzeBacklog") || strings.HasSuffix(pattern, "/backlogSize")
}

// logRequest logs a change and a refusal, and any other request for debugging. writeError logs a failure.
func (s *Server) logRequest(r *request, pattern string, err error) {
	level := slog.LevelInfo
	message := eventOf(pattern)
	var args []any
	switch status := api.StatusOf(withStatus(err)); {
	case status != 0:
		message = "refused a request"
		args = []any{"status", status}
		if !strings.Contains(pattern, "/brokers/configuration/") { // That reason may quote a setting's value.
			args = append(args, "cause", err)
		}
	case err != nil || isReading(pattern):
		level = slog.LevelDebug
		message = "a request"
	}
	if !s.Logger.Enabled(r.Context(), level) {
		return
	}
	var about []any
	what := s.resource(r, pattern)
	if what.Topic != (names.Topic{}) {
		about = append(about, "topic", what.Topic.String())
	}
	if what.Subscription != "" {
		about = append(about, "subscription", what.Subscription)
	}
	about = append(about,
		"by", topic.Who(r.client.Role, r.RemoteAddr), "method", r.Method, "path", loggedPath(r.Request))
	s.Logger.Log(r.Context(), level, message, append(about, args...)...)
}
