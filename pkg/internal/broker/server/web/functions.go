package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// mountFunctions mounts nothing while the worker is off. refuseMissingFeature then answers.
func (s *Server) mountFunctions() {
	if s.Functions == nil {
		return
	}
	const namespace = function.Root + "/{tenant}/{namespace}"
	const one = namespace + "/{function}"
	rule := auth.ManageFunctions()
	s.mount("GET", rule, s.listFunctions, namespace)
	s.mount("POST", rule, s.deployFunction(s.Functions.Create), one)
	s.mount("PUT", rule, s.deployFunction(s.Functions.Update), one)
	s.mount("GET", rule, s.functionConfig, one)
	s.mount("DELETE", rule, s.deleteFunction, one)
	s.mount("GET /download", rule, s.downloadFunction, one)
	s.mount("POST /trigger", rule, s.triggerFunction, one)
	s.mount("GET /state/{key}", rule, s.functionState, one)
	s.mount("POST /state/{key}", rule, s.putFunctionState, one)
	s.mount("GET /{instance}/log", rule, withTarget(s.functionLog), one)
	for route, handle := range map[string]targetHandler{
		"GET /status":   s.functionStatus,
		"GET /stats":    s.functionStats,
		"POST /start":   changing(s.Functions.StartInstances),
		"POST /stop":    changing(s.Functions.StopInstances),
		"POST /restart": changing(s.Functions.RestartInstances),
	} {
		s.mount(route, rule, withTarget(handle), one, one+"/{instance}")
	}
	s.mountWorker()
}

// mountWorker has the routes about the worker itself, and those that list what it has none of.
func (s *Server) mountWorker() {
	answering := func(result any) handler { return func(*request) (any, error) { return result, nil } }
	none := answering([]string{})
	s.mount("GET /builtins", auth.Authenticated, none, function.Root)
	s.mount("POST /builtins/reload", auth.SuperUser, answering(nil), function.Root)
	for _, kind := range []string{"source", "sink"} {
		roots := []string{"/admin/v3/" + kind, "/admin/v3/" + kind + "s"}
		s.mount("GET /{tenant}/{namespace}", auth.Authenticated, none, roots...)
		s.mount("GET /builtin"+kind+"s", auth.Authenticated, none, roots...)
	}
	const worker = "/admin/v2/worker"
	s.mount("GET /cluster", auth.SuperUser, func(*request) (any, error) {
		return []function.Worker{s.Functions.Self()}, nil
	}, worker)
	s.mount(
		"GET /cluster/leader",
		auth.SuperUser,
		func(*request) (any, error) { return s.Functions.Self(), nil },
		worker,
	)
	s.mount("GET /cluster/leader/ready", auth.SuperUser, answering(true), worker)
	s.mount("GET /assignments", auth.SuperUser, s.assignments, worker)
	s.mount("GET /connectors", auth.Authenticated, none, worker)
	s.mount("PUT /rebalance", auth.SuperUser, func(*request) (any, error) {
		return nil, function.Refuse("Too few workers (need at least 2)")
	}, worker)
	s.mount("GET /functionsmetrics", auth.SuperUser, s.instanceMetrics, worker+"-stats")
}

func (r *request) functionName() function.Name {
	return function.NameOf(r.param("tenant"), r.param("namespace"), r.param("function"))
}

type targetHandler func(*request, functions.Target) (any, error)

// withTarget gives a handler the function in the path, and the instance if there is one.
func withTarget(handle targetHandler) handler {
	return func(r *request) (any, error) {
		target := functions.Target{Name: r.functionName()}
		if r.params["instance"] != "" {
			id, err := r.intParam("instance")
			if err != nil {
				return nil, err
			}
			target.Instance = new(int(id))
		}
		return handle(r, target)
	}
}

func changing(change func(context.Context, functions.Target) error) targetHandler {
	return func(r *request, target functions.Target) (any, error) { return nil, change(r.Context(), target) }
}

func (s *Server) listFunctions(r *request) (any, error) {
	return s.Functions.List(r.functionName().Namespace), nil
}

func (s *Server) functionConfig(r *request) (any, error) {
	config, err := s.Functions.Config(r.functionName())
	if r.flag(function.CompleteQuery) {
		return config, err
	}
	return config.Shown(), err
}

func (s *Server) deleteFunction(r *request) (any, error) {
	return nil, s.Functions.Delete(r.Context(), r.functionName())
}

func (s *Server) downloadFunction(r *request) (any, error) {
	size, write, err := s.Functions.Download(r.functionName())
	if err != nil {
		return nil, err
	}
	r.response.Header().Set("Content-Type", "application/octet-stream")
	r.response.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	return streamed(func(out io.Writer) {
		if err := write(out); err != nil {
			// Its reader sees fewer bytes than it was promised.
			s.Logger.Warn("a download of code did not finish", "error", err)
		}
	}), nil
}

func (s *Server) functionStatus(r *request, target functions.Target) (any, error) {
	status, err := s.Functions.Status(r.Context(), target)
	if err != nil || target.Instance == nil {
		return status, err
	}
	return status.Instances[0].Status, nil
}

func (s *Server) functionStats(r *request, target functions.Target) (any, error) {
	stats, err := s.Functions.Stats(r.Context(), target)
	if err != nil || target.Instance == nil {
		return stats, err
	}
	return stats.Instances[0].Metrics, nil
}

func (s *Server) functionLog(r *request, target functions.Target) (any, error) {
	offset, err := r.optionalIndex("offset")
	if err != nil {
		return nil, err
	}
	piece, next, err := s.Functions.Log(target.Name, *target.Instance, max(offset, 0))
	if err != nil {
		return nil, err
	}
	r.response.Header().Set("Content-Type", "text/plain; charset=utf-8")
	r.response.Header().Set("X-Content-Type-Options", "nosniff")
	r.response.Header().Set(function.LogOffsetHeader, fmt.Sprint(next))
	return text(piece), nil
}

func (s *Server) functionState(r *request) (any, error) {
	return s.Functions.State(r.functionName(), r.param("key"))
}

func (s *Server) putFunctionState(r *request) (any, error) {
	fields, err := r.form(nil)
	if err != nil {
		return nil, err
	}
	if fields["state"] == nil {
		return nil, function.Refuse("State is not provided")
	}
	var state function.State
	if err := api.Unmarshal(fields["state"], &state); err != nil {
		return nil, err
	}
	return nil, s.Functions.PutState(r.functionName(), r.param("key"), state)
}

func (s *Server) triggerFunction(r *request) (any, error) {
	fields, err := r.form(nil)
	if err != nil {
		return nil, err
	}
	trigger := functions.Trigger{
		Name:    r.functionName(),
		Topic:   string(fields["topic"]),
		Payload: fields["dataStream"],
		Client:  r.client,
	}
	if trigger.Payload == nil {
		trigger.Payload = fields["data"]
	}
	result, err := s.Functions.Trigger(r.Context(), trigger)
	if result == nil {
		return nil, err
	}
	return text(result), nil
}

func (s *Server) assignments(*request) (any, error) {
	byWorker := map[string][]string{}
	id := s.Functions.Self().ID
	for _, instance := range s.Functions.Assignments() {
		byWorker[id] = append(byWorker[id], instance.Label)
	}
	return byWorker, nil
}

func (s *Server) instanceMetrics(r *request) (any, error) {
	type named struct {
		Name    string           `json:"name"`
		Metrics function.Metrics `json:"metrics"`
	}
	all := []named{}
	for _, instance := range s.Functions.Assignments() {
		// An instance that has gone since it was listed is left out.
		if stats, err := s.Functions.Stats(r.Context(), instance.Target); err == nil {
			all = append(all, named{Name: instance.Label, Metrics: stats.Instances[0].Metrics})
		}
	}
	return all, nil
}

// refuseBeyondWorker answers the routes that Pulsar's worker has, and this one lacks.
func refuseBeyondWorker(feature, path string) error {
	switch {
	case strings.HasPrefix(feature, "source"), strings.HasPrefix(feature, "sink"):
		return api.NotAllowed("The bundled broker runs functions, but no sources or sinks")
	case path == function.Root+"/upload", path == function.Root+"/download":
		return api.NotAllowed("The bundled broker keeps no packages: give a function's file to 'functions create'")
	case feature == "functions" && !strings.HasPrefix(path, function.Root):
		return api.Refuse(http.StatusNotFound, "The bundled broker serves functions under %s", function.Root)
	}
	return nil
}
