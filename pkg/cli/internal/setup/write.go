package setup

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
)

// Document returns the Setup as a file has it.
func (s *Setup) Document() output.Value {
	all := allAttributes()
	document := output.Value{Kind: output.Object}.With("version", output.Number(formatVersion))
	for _, kind := range topKinds() {
		if resources := s.ofKind(kind); len(resources) > 0 {
			document = document.With(kind.section(), all.showEach(resources))
		}
	}
	functions := output.Value{Kind: output.Object}
	for _, f := range s.deployables {
		functions.Items = append(functions.Items, f.show())
	}
	if len(functions.Items) > 0 {
		document = document.With(Function.section(), functions)
	}
	return document
}

// YAML returns a file that Parse reads back.
func (s *Setup) YAML() (string, error) {
	return s.Document().YAML(func(container output.Value) bool {
		isSection := slices.Contains([]string{policies, globalPolicies}, container.Key)
		isNested := slices.ContainsFunc(container.Items, func(item output.Value) bool {
			return item.Kind == output.Array || item.Kind == output.Object || strings.ContainsAny(item.Text, "\n\"")
		})
		// A resource has a key a line, so that a second key is easily added.
		isResource := strings.Contains(container.Key, "/") && container.Kind == output.Object
		return container.Key != "" && !isSection && !isNested && !isResource && len(container.Compact()) <= 90
	})
}

// HasSecrets reports whether the file would hold a password.
func (s *Setup) HasSecrets() bool {
	return strings.Contains(s.Document().Compact(), `"`+secretKey+`":`)
}

// HasFunctionSecrets reports whether the file would hold a function's secrets.
func (s *Setup) HasFunctionSecrets() bool {
	return slices.ContainsFunc(s.deployables, func(f *deployable) bool { return len(f.complete.Secrets) > 0 })
}

func (all attributes) showEach(resources []*resource) output.Value {
	object := output.Value{Kind: output.Object}
	for _, r := range resources {
		shown := all.show(r)
		shown.Key = r.name
		if r.kind == Topic && !r.namespace.IsV1() && !strings.Contains(r.topic.Local, ":") {
			shown.Key = strings.TrimPrefix(r.name, "persistent://")
		}
		object.Items = append(object.Items, shown)
	}
	return object
}

func (all attributes) show(r *resource) output.Value {
	shown := output.Value{Kind: output.Object}
	for _, a := range all[r.kind] {
		switch value := a.form.show(r.values[a.label()]); {
		case value.Kind == output.Null:
		case a.section == "":
			shown = shown.With(a.key, value)
		default:
			shown = shown.With(
				a.section,
				output.Value{Kind: output.Object, Items: shown.Field(a.section).Items}.With(a.key, value),
			)
		}
	}
	versions := output.ArrayOf()
	for _, v := range r.schemas {
		versions.Items = append(versions.Items, v.show())
	}
	if len(versions.Items) == 1 {
		shown = shown.With(schemaKey, versions.Items[0])
	} else if len(versions.Items) > 1 {
		shown = shown.With(schemaKey, versions)
	}
	if len(r.subscriptions) > 0 {
		shown = shown.With(subscriptionsKey, all.showEach(r.subscriptions))
	}
	return shown
}
