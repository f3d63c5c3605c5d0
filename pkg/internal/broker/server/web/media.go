package web

import (
	"mime"
	"net/http"
	"regexp"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// This file has the content types that Pulsar's routes take. Its own clients always send application/json.

const jsonType = "application/json"

func (r *request) mediaType() string {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return kind
}

// takesOnlyJSON reports whether Pulsar refuses any other type on the route, even without a body.
func takesOnlyJSON(pattern string) bool {
	method, path, _ := strings.Cut(pattern, " ")
	for _, root := range []string{"/admin/v2", "/admin/v3", "/admin"} {
		path = strings.TrimPrefix(path, root)
	}
	switch noun, _, _ := strings.Cut(path[1:], "/"); noun {
	case "tenants", "properties", "namespaces", "resourcegroups", "resource-quotas", "transactions", "topics":
		return method != http.MethodGet
	case "schemas":
		return method == http.MethodPost
	}
	return false
}

// checkRouteType refuses a type that the route never takes.
func (r *request) checkRouteType(pattern string) error {
	if kind := r.mediaType(); kind != "" && kind != jsonType && takesOnlyJSON(pattern) {
		return unsupportedType(kind)
	}
	return nil
}

// checkBodyType lets in JSON, and a bare number or boolean as plain text, which is what fetch() makes of a string.
func (r *request) checkBodyType(body []byte) error {
	switch kind := r.mediaType(); {
	case strings.HasSuffix(kind, "json"), kind == "" && len(body) == 0:
		return nil
	case kind == "text/plain" && regexp.MustCompile(`^(?i:[-+]?\d+|true|false)$`).Match(body):
		return nil
	case kind == "":
		return unsupportedType("without a Content-Type")
	default:
		return unsupportedType(kind)
	}
}

func unsupportedType(kind string) error {
	return api.Refuse(http.StatusUnsupportedMediaType,
		"Unsupported Media Type: send the body as application/json, not %s", kind)
}
