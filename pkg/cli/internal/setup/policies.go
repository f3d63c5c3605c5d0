package setup

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// policyForm follows the inputs of the policy's set- verb, except where a file can be plainer than those are.
func policyForm(p policy.Descriptor) form {
	if p == policy.AutoTopicCreation {
		return autoTopicCreationForm()
	}
	inputs := p.Describe().InFile
	if inputs == nil {
		inputs = p.Describe().Inputs
	}
	switch {
	case len(inputs) == 0:
		return boolean()
	case len(inputs) == 1 && inputs[0].Field == "":
		return inputForm(inputs[0])
	case len(inputs) == 1:
		return wrapped(inputs[0].Field, inputForm(inputs[0]))
	default:
		fields := make([]field, len(inputs))
		for i, in := range inputs {
			fields[i] = field{in.Key, in.Field, inputForm(in), cmp.Or(in.Default, required)}
			if in.Kind == policy.Switch {
				fields[i].fallback = "false"
			} else if in.Optional {
				fields[i].fallback = optional
			}
		}
		return record(fields...)
	}
}

func inputForm(in policy.Input) form {
	if in.Field == "ratePeriodInSecond" {
		return seconds()
	}
	switch in.Kind {
	case policy.Int32:
		return int32s()
	case policy.Int64, policy.Bytes: // Each such number counts bytes.
		return bytes()
	case policy.SmallSize:
		return size(0, math.MaxInt32)
	case policy.Float:
		return fraction()
	case policy.Word:
		return word(in.Words...)
	case policy.WordList:
		return set(word(in.Words...))
	case policy.Switch, policy.Toggle:
		return boolean()
	case policy.Megabytes:
		return megabytes()
	case policy.Millis:
		return millis()
	case policy.Seconds:
		return seconds()
	case policy.Minutes:
		return minutes()
	default:
		return anyText()
	}
}

// autoTopicCreationForm leaves out the type, which follows from whether there are partitions.
func autoTopicCreationForm() form {
	const count = "defaultNumPartitions"
	f := record(field{"enabled", "allowAutoTopicCreation", boolean(), required},
		field{partitions, count, int32s(), optional})
	return form{tidy: f.tidy, parse: func(p *parser, node *yaml.Node) output.Value {
		rule := f.parse(p, node)
		if rule.Field(count).Kind == output.Null {
			return rule.With("topicType", output.Text(api.NonPartitioned))
		}
		return rule.With("topicType", output.Text(api.Partitioned))
	}}
}

func scopeQuery(section, separator string) string {
	if section == globalPolicies {
		return separator + "isGlobal=true"
	}
	return ""
}

// tablePolicy is a row of the policy table that has regular routes at the level.
func tablePolicy(p policy.Descriptor, level policy.Level, section string) *attribute {
	spec := p.Describe()
	route := "/" + level.Path + scopeQuery(section, "?")
	a := &attribute{
		section: section, key: spec.Name, form: policyForm(p), unset: cmp.Or(level.Unset, spec.Unset), policy: p,
		get: under(route), set: sending(level.SetMethod(), route), remove: calling(http.MethodDelete, route),
	}
	switch {
	case level.Query != "":
		a.set = func(e edit) []rest.Request {
			return one(
				level.SetMethod(),
				e.path()+"/"+level.Path+"?"+level.Query+"="+e.value.Text+scopeQuery(section, "&"),
				nil,
			)
		}
	case level.RemovedBySet:
		a.remove = calling(level.SetMethod(), route)
	case level.Permanent && a.unset == "":
		a.remove = nil
	case level.Permanent:
		a.remove = func(e edit) []rest.Request {
			return one(level.SetMethod(), e.path()+route, rest.Raw{Data: []byte(a.unset)})
		}
	}
	return a
}

func namespacePolicies() (all []*attribute) {
	for _, p := range policy.All() {
		if spec := p.Describe(); spec.Namespace.Path != "" {
			a := tablePolicy(p, spec.Namespace, policies)
			a.isSuperUsers = p == policy.BookieAffinity
			if spec.Field != "" && !spec.PerCluster {
				a.pick = member(spec.Field)
			}
			all = append(all, a)
		}
	}
	offload := offloadPolicy(policies, "-1")
	offload.pick, offload.set, offload.remove = member(
		policy.Offload.Field,
	), setNamespaceOffload, calling(http.MethodDelete, "/removeOffloadPolicies")
	offload.form.tidy = nullIfEmpty(offload.form.tidy)
	all = append(all, quotaPolicies(policies)...)
	return sortedByKey(append(all, offload,
		&attribute{
			key:          policy.ReplicationClusters.Name,
			section:      policies,
			form:         set(name()),
			pick:         member(policy.ReplicationClusters.Field),
			set:          sending(http.MethodPost, "/replication"),
			isInCreation: true,
		},
		&attribute{
			key:     policy.AllowedClusters.Name,
			section: policies,
			form:    set(name()),
			unset:   "[]",
			pick:    member(policy.AllowedClusters.Field),
			set:     sending(http.MethodPost, "/allowedClusters"),
		},
		&attribute{
			key: policy.ResourceGroup.Name, section: policies, form: name(), pick: member(policy.ResourceGroup.Field),
			set: func(e edit) []rest.Request {
				return one(http.MethodPost, e.path()+"/resourcegroup/"+url.PathEscape(e.value.Text), nil)
			},
			remove: calling(http.MethodDelete, "/resourcegroup"),
		},
		&attribute{
			key: policy.AntiAffinity.Name, section: policies, form: name(), get: under("/antiAffinity"), isText: true,
			set: func(e edit) []rest.Request {
				return one(http.MethodPost, e.path()+"/antiAffinity", rest.Raw{Data: []byte(e.value.Text)})
			},
			remove: calling(http.MethodDelete, "/antiAffinity"),
		},
	))
}

func topicPolicies(section string) (all []*attribute) {
	for _, p := range policy.All() {
		// Pulsar's own commands can make only those global that have regular verbs.
		level := p.Describe().Topic
		if level.Path != "" && !level.Since50 && (section == policies || level.Noun != "") {
			all = append(all, tablePolicy(p, level, section))
		}
	}
	clusters := "/replication" + scopeQuery(section, "?")
	return sortedByKey(append(append(all, quotaPolicies(section)...), offloadPolicy(section, optional), &attribute{
		key: policy.ReplicationClusters.Name, section: section, form: set(name()), unset: "[]",
		get: under(clusters), set: sending(http.MethodPost, clusters), remove: calling(http.MethodDelete, clusters),
	}))
}

func sortedByKey(list []*attribute) []*attribute {
	return slices.SortedFunc(slices.Values(list), func(a, b *attribute) int { return cmp.Compare(a.key, b.key) })
}

func quotaPolicies(section string) (all []*attribute) {
	for key, kind := range map[string]api.QuotaType{"backlogSizeQuota": api.QuotaBySize, "backlogAgeQuota": api.QuotaByAge} {
		route := "/backlogQuota?backlogQuotaType=" + string(kind) + scopeQuery(section, "&")
		bySize := field{"size", "limitSize", bytes(), required}
		byAge := field{"time", "limitTime", seconds(), "-1"}
		if kind == api.QuotaByAge {
			bySize.fallback, byAge.fallback = byAge.fallback, bySize.fallback
		}
		all = append(all, &attribute{
			section: section,
			key:     key,
			policy:  policy.BacklogQuotas,
			part:    string(kind),
			form:    record(bySize, byAge, field{"policy", "policy", word(api.QuotaActions()...), required}),
			get:     under("/backlogQuotaMap" + scopeQuery(section, "?")),
			set:     sending(http.MethodPost, route),
			remove:  calling(http.MethodDelete, route),
		})
	}
	return all
}

// layersOf returns the policies that a namespace, and a topic if there is one, have between them.
func (all attributes) layersOf(broker *settings.Broker, namespace, topic *resource) policy.Layers {
	setOf := func(r *resource, section string) (set policy.Set) {
		for _, a := range all[r.kind] {
			value := r.values[a.label()]
			if a.section != section || a.policy == nil || a.isUnset(value) {
				continue
			}
			name := a.policy.Describe().Name
			if a.part != "" {
				others, _ := output.Parse(set[name]) // Compact wrote it.
				value = output.Value{Kind: output.Object, Items: others.Items}.With(a.part, value)
			}
			set = set.With(name, json.RawMessage(value.Compact()))
		}
		return set
	}
	layers := policy.Layers{Broker: broker, Namespace: setOf(namespace, policies)}
	if topic != nil {
		layers.Topic, layers.GlobalTopic = setOf(topic, policies), setOf(topic, globalPolicies)
	}
	return layers
}

func (all attributes) ofPolicy(kind Kind, p policy.Descriptor) *attribute {
	return all[kind][slices.IndexFunc(all[kind], func(a *attribute) bool { return a.policy == p })]
}

func policyLabel(p policy.Descriptor) string { return policies + "." + p.Describe().Name }
