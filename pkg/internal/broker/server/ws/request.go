package ws

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Prefix starts every path of the API.
const Prefix = "/ws/"

// target is what a path names.
type target struct {
	// role is producer, consumer or reader.
	role string
	// topic is zero if the query names the topics.
	topic        names.Topic
	subscription string
}

// parsePath reads these, where only a consumer has a subscription:
//
//	/ws/v2/ROLE/DOMAIN/tenant/namespace/topic/subscription
//	/ws/ROLE/DOMAIN/tenant/cluster/namespace/topic/subscription
//	/ws/v3/consumer/subscription
func parsePath(path string) (at target, err error) {
	parts := strings.Split(strings.TrimPrefix(path, Prefix), "/")
	version := "v1"
	if len(parts) > 1 && (parts[0] == "v2" || parts[0] == "v3") {
		version = parts[0]
		parts = parts[1:]
	}
	at.role = parts[0]
	parts = parts[1:]
	if at.role != "consumer" && (version == "v3" || at.role != "producer" && at.role != "reader") {
		return at, api.NotFound("Not Found: the bundled broker has no route %s", path)
	}
	for i, part := range parts {
		parts[i], err = url.QueryUnescape(part)
		if err != nil {
			return at, invalid("%v", err)
		}
	}
	if last := len(parts) - 1; at.role == "consumer" {
		if last < 0 || parts[last] == "" {
			return at, invalid("Empty subscription name")
		}
		at.subscription = parts[last]
		parts = parts[:last]
	}
	if version == "v3" && len(parts) == 0 {
		return at, nil
	}
	at.topic, err = topicInPath(version, parts)
	return at, err
}

func topicInPath(version string, parts []string) (names.Topic, error) {
	var ns names.Namespace
	switch {
	case version == "v2" && len(parts) >= 4:
		ns = names.Namespace{Tenant: parts[1], Name: parts[2]}
		parts = slices.Concat(parts[:1], parts[3:])
	case version == "v1" && len(parts) >= 5 && parts[2] != "":
		ns = names.Namespace{Tenant: parts[1], Cluster: parts[2], Name: parts[3]}
		parts = slices.Concat(parts[:1], parts[4:])
	default:
		return names.Topic{}, invalid("Invalid topic name format")
	}
	domain := names.Domain(parts[0])
	if parsed, err := names.ParseNamespace(ns.String()); err != nil || parsed != ns ||
		domain != names.Persistent && domain != names.NonPersistent {
		return names.Topic{}, invalid("Invalid topic name format")
	}
	topic, err := ns.Topic(
		domain,
		strings.Join(slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" }), "/"),
	)
	if err != nil {
		return topic, invalid("%v", err)
	}
	return topic, nil
}

// newSession reads the query, which then has the first of its faults.
func (at target) newSession(c *socket, q *query) session {
	switch at.role {
	case "producer":
		return newProducer(c, at.topic, q)
	case "reader":
		return newConsumer(c, readerOptions(at.topic, q))
	default:
		return newConsumer(c, consumerOptions(at, q))
	}
}

// paramError is a refusal of the path or the query, with its status.
type paramError struct{ error }

func (e paramError) Unwrap() error { return e.error }

func invalid(format string, args ...any) error {
	return paramError{api.Refuse(http.StatusBadRequest, "Invalid query params: "+format, args...)}
}
