package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// policyVerbs builds get-, set- and remove- from a row of the policy table.
func policyVerbs(spec *policy.Spec, level policy.Level) verbs {
	path := " ~/" + level.Path
	inputs, body := policyInputs(spec, level)
	get := command{Name: "get-" + level.Noun, Short: "Show " + spec.About, Call: "GET" + path, Print: asJSON}
	set := command{
		Name:  "set-" + level.Noun,
		Short: "Set " + spec.About,
		Flags: inputs,
		Call:  level.SetMethod() + path,
		Body:  body,
	}
	remove := command{Name: "remove-" + level.Noun, Short: "Inherit " + spec.About, Call: "DELETE" + path}
	if level.Query != "" {
		set.Call += "?" + level.Query + "={" + inputs[0].Describe().Name() + "}"
		set.Body = func(c *call) (any, error) { _, err := body(c); return nil, err }
	}
	if level.Query != "" && !level.Since50 {
		remove.Call += "?" + level.Query + "=0"
	}
	switch spec {
	case policy.DelayedDelivery.Describe():
		get.Print = asDocument(output.DelayedDelivery)
	case policy.SchemaAutoUpdate.Describe():
		set = set.withReplicatorSchemas()
	case policy.Persistence.Describe():
		set = set.withBrokersMarkDeleteRate()
	}
	if level.RemovedBySet {
		remove.Call = set.Call
	}
	if level.Permanent {
		return verbs{get, set}.applied(level.Applied)
	}
	return verbs{get, set, remove}.applied(level.Applied)
}

// applied gives the get- verb its flag for the inherited value, unless that has no spellings.
func (v verbs) applied(spellings string) verbs {
	if spellings != "" {
		v[0] = v[0].withQuery(
			"applied",
			cmdline.Bool(spellings, "Show the value that is in force, wherever it is inherited from"),
		)
	}
	return v
}
