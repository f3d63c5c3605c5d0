package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// The expected results are those of Apache Pulsar 4.0.8, which compat/generated compares on thousands more.

func enum(name, symbols string) string {
	return `{"type":"enum","name":"` + name + `","symbols":[` + symbols + `]}`
}

func TestAliasesNamespacesAndDefaultsUnderBackward(t *testing.T) {
	id := field(`"int"`)
	nullable := func(kind string) string { return field(`["null",` + kind + `]`) }
	for name, c := range map[string]struct {
		old, next string
		allowed   bool
	}{
		"a field renamed with an alias":    {id, `{"name":"b","type":"int","aliases":["id"]}`, true},
		"an aliased field of another type": {id, `{"name":"b","type":"string","default":"","aliases":["id"]}`, false},
		"a renamed enum":                   {field(enum("E", `"A"`)), field(enum("F", `"A"`)), false},
		"an enum renamed with an alias": {
			field(enum("E", `"A"`)), field(`{"type":"enum","name":"F","aliases":["E"],"symbols":["A"]}`), true,
		},
		"a nullable enum that moves":         {nullable(enum("x.E", `"A"`)), nullable(enum("y.E", `"A"`)), true},
		"one that moves and gains a symbol":  {nullable(enum("x.E", `"A"`)), nullable(enum("y.E", `"A","B"`)), false},
		"one that moves and turns nullable":  {field(enum("x.E", `"A"`)), nullable(enum("y.E", `"A"`)), false},
		"a default for the second branch":    {id, id + `,{"name":"b","type":["string","null"],"default":null}`, false},
		"a default that is no symbol":        {id, id + `,{"name":"b","type":` + enum("E", `"A"`) + `,"default":"Z"}`, false},
		"a default that is too large":        {id, id + `,{"name":"b","type":"int","default":3000000000}`, false},
		"a default that is NaN":              {id, id + `,{"name":"b","type":"double","default":"NaN"}`, true},
		"a default that is made from itself": {id, id + `,{"name":"b","type":"User","default":{"id":1}}`, false},
	} {
		if err := history(record(c.old)).Allows(record(c.next), api.Backward); (err == nil) != c.allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestANewSchemaIsHeldToRulesThatAStoredOneIsNot(t *testing.T) {
	for want, fields := range map[string]string{
		`"in-progress"`:          field(enum("E", `"A","in-progress"`)),
		"used twice":             field(enum("E", `"A","A"`)),
		"not one of its symbols": field(`{"type":"enum","name":"E","symbols":["A"],"default":"Z"}`),
		"cannot be named int":    field(enum("int", `"A"`)),
		"must be a list":         `{"name":"a","type":"int","aliases":"b"}`,
		"order":                  `{"name":"a","type":"int","order":"up"}`,
		"not a number":           `{"name":"a","type":"float","default":"A"}`,
	} {
		s := record(fields)
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := schema.ParseAvro(s.Data); err != nil {
			t.Errorf("%s cannot be read: %v", fields, err)
		}
	}
}

func TestOnlyAFirstSchemaMayHaveADefaultThatDoesNotFit(t *testing.T) {
	unfit := record(`{"name":"id","type":"int","default":null}`)
	if err := history().CheckDefaults(unfit); err != nil {
		t.Errorf("as the first: %v", err)
	}
	if err := history(record(field(`"int"`))).CheckDefaults(unfit); err == nil {
		t.Error("it was taken as the second")
	}
}

func TestCommentsAndTheUsualOrderMakeNoNewVersion(t *testing.T) {
	same := record("/* one */ {\"name\":\"id\", // two\n" + `"type":"int","order":"ASCENDING","doc":"/* //"}`)
	if _, ok := history(record(field(`"int"`))).Find(same); !ok || same.Validate() != nil {
		t.Errorf("found: %t, %v", ok, same.Validate())
	}
}

func TestFindParsesAVersionOnlyOnce(t *testing.T) {
	allocations := func(versions int) float64 {
		var h schema.History
		for i := range versions {
			h = append(h, schema.Version{Schema: record(fmt.Sprintf(`{"name":"f%d","type":"int"}`, i))})
		}
		h.Memoize()
		return testing.AllocsPerRun(3, func() { h.Find(record(field(`"int"`))) }) // It runs once before it counts.
	}
	if few, many := allocations(5), allocations(500); many > 2*few {
		t.Errorf("%v allocations for 5 versions, and %v for 500", few, many)
	}
}
