package admin

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
)

// verbs is commands that have no target yet. Those of one policy start with its get- verb.
type verbs []command

// policyVerbs builds get-, set- and remove- from a row of the policy table.
func policyVerbs(spec *policy.Spec, level policy.Level) verbs {
	path := " ~/" + level.Path
	inputs, body := policyInputs(spec, level)
	get := command{Name: "get-" + level.Noun, Short: "Show " + spec.About, Call: "GET" + path, Print: asJSON}
	set := command{Name: "set-" + level.Noun, Short: "Set " + spec.About, Flags: inputs, Call: level.SetMethod() + path, Body: body}
	remove := command{Name: "remove-" + level.Noun, Short: "Inherit " + spec.About, Call: "DELETE" + path}
	if level.Query != "" {
		set.Call += "?" + level.Query + "={" + inputs[0].Describe().Name() + "}"
		set.Body = func(c *call) (any, error) { _, err := body(c); return nil, err }
		remove.Call += "?" + level.Query + "=0"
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
		v[0] = v[0].withQuery("applied", cmdline.Bool(spellings, "Show the value that is in force, wherever it is inherited from"))
	}
	return v
}

func (v verbs) on(t target) []command {
	for i := range v {
		v[i].On = t
	}
	return v
}

// withQuery adds a flag, and sends its value in the query.
func (row command) withQuery(key string, flag cmdline.Flag) command {
	separator := "?"
	if strings.Contains(row.Call, "?") {
		separator = "&"
	}
	row.Flags = append(slices.Clip(row.Flags), flag)
	row.Call += separator + key + "={" + flag.Describe().Name() + "}"
	return row
}

// withCall lets the command line decide on the request. adapt is given the row's own.
func (row command) withCall(adapt func(c *call, template string) (string, error)) command {
	plain := row
	row.Run = func(c *call) (err error) {
		if plain.Call, err = adapt(c, plain.Call); err != nil {
			return err
		}
		return plain.run(c)
	}
	return row
}

// asEnumName prints an enum bare and in upper case, and an unset one as null.
func asEnumName(out output.Printer, body []byte) error {
	return parsed(func(out output.Printer, value output.Value) error {
		if value.Kind == output.Null {
			return out.JSON(value)
		}
		return out.Line(strings.ToUpper(value.Text))
	})(out, body)
}
