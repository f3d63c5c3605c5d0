package setup

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// This file reads a broker's functions, and plans the changes to them.

// functionsIn finds none on a broker without a worker, or where the role may not see them.
func (r *reader) functionsIn(ctx context.Context, ns names.Namespace) (all []function.Name, err error) {
	if ns.IsV1() {
		return nil, nil
	}
	list, err := rest.Get[[]string](ctx, r.client, function.NamespacePath(ns))
	if isDenied(err) || api.StatusOf(err) == http.StatusConflict || api.StatusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list the functions of %s: %w", ns, err)
	}
	for _, local := range api.Set(list) {
		all = append(all, function.Name{Namespace: ns, Local: local})
	}
	return all, nil
}

// deployed returns nil if the broker lacks the function.
// Apache's broker does not show all of a config, nor the file's name.
func (r *reader) deployed(ctx context.Context, name function.Name) (*deployable, error) {
	f := &deployable{id: functionID(name)}
	config, err := rest.Get[function.Config](ctx, r.client, name.Path()+"?"+function.CompleteQuery+"=true")
	if api.IsMissing(err) {
		return nil, nil
	}
	var code rest.Response
	if err == nil {
		code, err = r.client.Do(ctx, rest.Request{Method: http.MethodGet, Path: name.Path() + "/download"})
	}
	if err != nil {
		return nil, &Error{"read the " + f.String(), err}
	}
	if config.ForwardProperties == nil {
		config.ForwardProperties = new(false) // Pulsar shows only true.
	}
	f.complete = config
	f.code = code.Body
	return f, nil
}

// likelyFileName is for code from a broker that does not show the name, which matters to Python.
func (f *deployable) likelyFileName() string {
	local := f.complete.Name
	if f.complete.Runtime != function.Python {
		return local + map[function.Runtime]string{function.Java: ".jar"}[f.complete.Runtime]
	}
	archive, err := zip.NewReader(strings.NewReader(string(f.code)), int64(len(f.code)))
	if err != nil {
		module, _, _ := strings.Cut(f.complete.ClassName, ".")
		return module + ".py"
	}
	for _, entry := range archive.File {
		if folder, rest, _ := strings.Cut(entry.Name, "/"); strings.HasPrefix(rest, "src/") {
			return folder + ".zip"
		}
	}
	return local + ".whl"
}

// readFunctions returns those of the namespaces that were selected whole.
func (e *exporter) readFunctions(ctx context.Context) (all []*deployable, err error) {
	for _, r := range e.sorted() {
		if r.kind != Namespace || r.isParent {
			continue
		}
		listed, err := e.functionsIn(ctx, r.namespace)
		if err != nil {
			return nil, err
		}
		for _, name := range listed {
			f, err := e.deployed(ctx, name)
			if err != nil {
				return nil, err
			}
			if f == nil {
				continue // It has been deleted since it was listed.
			}
			if f.complete.CodePath() == "" {
				f.complete = f.complete.WithCodePath(f.likelyFileName())
			}
			all = append(all, f)
		}
	}
	return all, nil
}

func (f *deployable) upload(method string, config function.Config, withCode bool) []rest.Request {
	form := rest.Form{{Name: "functionConfig", Value: config}}
	if withCode {
		form = append(form, rest.Part{Name: "data", Value: rest.Content{Name: f.complete.CodePath(), Data: f.code}})
	}
	return one(method, f.complete.FullName().Path(), form)
}

// planFunction's changes follow those of the topics, so that an instance finds its topics as the file has them.
func (p *planner) planFunction(ctx context.Context, want *deployable) error {
	parent, err := p.lookUp(ctx, namespaceID(want.namespace))
	if err != nil {
		return err
	}
	if parent == nil {
		p.add(want.line, "the %s is neither in the file nor on the broker", namespaceID(want.namespace))
		return nil
	}
	var have *deployable
	if p.documents[parent.id].Kind != output.Null {
		have, err = p.deployed(ctx, want.complete.FullName())
	}
	if err != nil {
		return err
	}
	if have == nil {
		creation := want.upload(http.MethodPost, want.given, true)
		p.changes = append(p.changes, Change{Action: Add, id: want.id, line: want.line, requests: creation})
		return nil
	}
	changes, err := want.changesFrom(have, p.Prune)
	if err != nil {
		p.add(want.line, "%s: %v", want, err)
	}
	p.changes = append(p.changes, changes...)
	return nil
}

// changesFrom has a change for each setting that differs. The first carries the request that makes them all.
func (f *deployable) changesFrom(have *deployable, prunes bool) (changes []Change, err error) {
	sent := f.given
	if prunes {
		sent = f.complete
		if sent.Secrets == nil {
			sent.Secrets = function.Values{}
		}
	}
	final, err := have.complete.Updated(sent)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(final.InputNames(), f.complete.InputNames()) {
		return nil, function.Refuse("Input Topics cannot be altered")
	}
	isWhole := have.complete.CodePath() != ""
	view := func(config function.Config) output.Value {
		if !isWhole {
			config = config.Shown()
		}
		return configValue(config)
	}
	before := view(have.complete)
	after := view(final.WithCodePath(f.complete.CodePath()))
	wanted := view(f.complete)
	for _, key := range configKeys() {
		isAskedFor := prunes ||
			slices.Contains([]string{"subscriptionPosition", "forwardSourceMessageProperty"}, key) &&
				configValue(sent).Field(key).Kind != output.Null
		if isAskedFor && !sameJSON(after.Field(key), wanted.Field(key), isWhole) {
			return nil, fmt.Errorf("no update can change its %s so: delete the function first", key)
		}
		if !sameJSON(before.Field(key), after.Field(key), isWhole) {
			changes = append(changes, f.change(key, before.Field(key), after.Field(key)))
		}
	}
	hasNewCode := !slices.Equal(have.code, f.code)
	if hasNewCode {
		changes = append(changes, f.change(codeKey, digest(have.code), digest(f.code)))
	}
	if changes != nil {
		isRenamed := isWhole && have.complete.CodePath() != f.complete.CodePath()
		changes[0].requests = f.upload(http.MethodPut, sent, hasNewCode || isRenamed)
	}
	return changes, nil
}

// sameJSON is not exact for Apache's broker, which shows 1 as 1.0.
func sameJSON(a, b output.Value, isExact bool) bool {
	if isExact {
		return a.Compact() == b.Compact()
	}
	var first, second any
	firstErr := json.Unmarshal([]byte(a.Compact()), &first)
	secondErr := json.Unmarshal([]byte(b.Compact()), &second)
	return firstErr == nil && secondErr == nil && reflect.DeepEqual(first, second)
}

func digest(code []byte) output.Value {
	sum := sha256.Sum256(code)
	return output.Text(fmt.Sprintf("sha256:%x", sum[:6]))
}

func (f *deployable) change(key string, from, to output.Value) Change {
	if key == "secrets" {
		hide := func(output.Value) output.Value { return output.Text("(hidden)") }
		from = from.Each(hide)
		to = to.Each(hide)
	}
	change := Change{Action: Update, id: f.id, line: f.line, setting: key, from: from, to: to}
	if from.Kind == output.Null {
		change.Action = Add
	} else if to.Kind == output.Null {
		change.Action = Remove
	}
	return change
}

// pruneFunctions removes a namespace's functions that the Setup does not mention, if it has a section for functions.
// They go before any topic or subscription does, because their instances are connected to those.
func (p *planner) pruneFunctions(ctx context.Context, s *Setup, ns names.Namespace) error {
	if !s.hasFunctions || p.documents[namespaceID(ns)].Kind == output.Null {
		return nil
	}
	listed, err := p.functionsIn(ctx, ns)
	for _, name := range listed {
		if i := functionID(name); findFunction(s.deployables, i) == nil {
			removal := Change{Action: Remove, id: i, requests: one(http.MethodDelete, name.Path(), nil)}
			p.removals = slices.Insert(p.removals, 0, removal)
		}
	}
	return err
}

// isUsedByFunction keeps from pruning the topics and subscriptions that the Setup's functions name.
func (s *Setup) isUsedByFunction(i id) bool {
	return slices.ContainsFunc(s.deployables, func(f *deployable) bool {
		if i.kind == Subscription {
			return i.name == f.complete.Subscription()
		}
		return slices.ContainsFunc(f.complete.Topics(), func(topic names.Topic) bool {
			return i == topicID(topic.Base()) || i == namespaceID(topic.Namespace)
		})
	})
}
