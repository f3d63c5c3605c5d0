package web

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

type request struct {
	*http.Request
	response http.ResponseWriter
	params   map[string]string
	client   auth.Identity
	// pool has lent so many bytes for the body.
	pool     *memory.Pool
	reserved int
}

// param decodes a part of the path. net/http has refused a path with a bad escape.
func (r *request) param(name string) string {
	value, _ := url.PathUnescape(r.params[name])
	return value
}

// formParam also reads + as a space, as Pulsar does in a topic's name.
func (r *request) formParam(name string) string {
	value, _ := url.QueryUnescape(r.params[name])
	return value
}

// subscription undoes both layers of escapes that Pulsar's tools put on the name. Other clients put on one.
func (r *request) subscription() string {
	once := r.param("subscription")
	if twice, err := url.QueryUnescape(once); err == nil {
		return twice
	}
	return once
}

func (r *request) intParam(name string) (int64, error) {
	number, err := strconv.ParseInt(r.param(name), 10, 64)
	if err != nil {
		return 0, api.NotFound("Not Found: the %s in the path is not a whole number: %q", name, r.param(name))
	}
	return number, nil
}

func (r *request) namespace() (names.Namespace, error) {
	ns := names.Namespace{Tenant: r.param("tenant"), Cluster: r.param("cluster"), Name: r.param("namespace")}
	if parsed, err := names.ParseNamespace(ns.String()); err != nil || parsed != ns {
		return ns, api.Invalid("Namespace name is not valid")
	}
	return ns, nil
}

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// flag reads a query parameter as Java does: only "true" is true.
func (r *request) flag(name string) bool { return strings.EqualFold(r.query(name), "true") }

// body returns the JSON that was sent, or nil if that was nothing or null.
func (r *request) body() ([]byte, error) {
	body, err := r.anyBody()
	if err == nil {
		err = r.checkBodyType(body)
	}
	if err != nil || len(body) == 0 || string(body) == "null" {
		return nil, err
	}
	return body, nil
}

// anyBody returns what was sent, whatever its type.
func (r *request) anyBody() ([]byte, error) {
	body, err := r.readBody()
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, api.Refuse(http.StatusRequestEntityTooLarge, "The body is larger than %d bytes", maxBody)
	} else if err != nil {
		return nil, api.Refuse(http.StatusBadRequest, "The body could not be read: %v", err)
	}
	return bytes.TrimSpace(body), nil
}

// decodeOptional leaves the value alone if there is no body.
func (r *request) decodeOptional(into any) (isGiven bool, err error) {
	body, err := r.body()
	if body == nil {
		return false, err
	}
	return true, api.Unmarshal(body, into)
}

func (r *request) decode(into any) error {
	isGiven, err := r.decodeOptional(into)
	if err == nil && !isGiven {
		return errNoBody()
	}
	return err
}

func errNoBody() error { return api.Refuse(http.StatusBadRequest, "The request needs a JSON body") }

// warn tells the user that what was accepted does less than it would on a cluster.
func (r *request) warn(warning string) { r.response.Header().Set(api.WarningHeader, warning) }

// recordedOnly is the usual warning.
const recordedOnly = "this is recorded only: it has no effect on the bundled broker"

func (r *request) clusters() (clusters []string, err error) {
	_, err = r.decodeOptional(&clusters)
	return clusters, err
}

// optionalIndex returns -1 if the parameter is not given.
func (r *request) optionalIndex(name string) (int64, error) {
	if r.query(name) == "" {
		return -1, nil
	}
	index, err := strconv.ParseUint(r.query(name), 10, 31)
	if err != nil {
		return 0, api.Refuse(http.StatusBadRequest, "The %s is not a number of 0 or more: %q", name, r.query(name))
	}
	return int64(index), nil
}
