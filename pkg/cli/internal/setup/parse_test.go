package setup

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func everything(tb testing.TB) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/everything.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	_, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	return rest
}

func rewritten(t *testing.T, text string) string {
	t.Helper()
	s, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	written, err := s.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return written
}

func TestEveryPolicyHasAKeyThatTheSampleUses(t *testing.T) {
	all := allAttributes()
	// These have keys of another name, or are parts of offload.
	// Resource quotas belong to bundles, which cannot be listed with them.
	elsewhere := []policy.Descriptor{
		policy.Grants, policy.Bundles, policy.Properties, policy.OwnDispatchRates, policy.BacklogQuotas,
		policy.OffloadBytes, policy.OffloadSeconds, policy.OffloadLag, policy.ResourceQuotas,
	}
	for _, p := range policy.All() {
		name := p.Describe().Name
		if name != "" && !slices.Contains(elsewhere, p) &&
			!slices.ContainsFunc(
				slices.Concat(all[Namespace], all[Topic]),
				func(a *attribute) bool { return a.key == name },
			) {
			t.Errorf("a set-up file cannot hold the policy %s", name)
		}
	}
	sample, err := Parse("f", []byte(everything(t)))
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../../../docs/setup.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range topKinds() {
		for _, a := range all[kind] {
			isUsed := slices.ContainsFunc(sample.ofKind(kind), func(r *resource) bool { return r.lines[a.label()] > 0 })
			// No broker of the tests has an entry filter.
			if !isUsed && a.section != globalPolicies && a.policy != policy.EntryFilters {
				t.Errorf("everything.yaml lacks %s on a %s", a.label(), kind)
			}
			if !strings.Contains(string(manual), "`"+a.key+"`") {
				t.Errorf("docs/setup.md lacks %s", a.key)
			}
		}
	}
}

func TestAFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	clean := everything(t)
	utf16 := []byte{0xFF, 0xFE}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	parsed, err := Parse("f", []byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "no final newline": strings.TrimSpace(clean),
		"byte-order mark": "\uFEFF" + clean, "UTF-16": string(utf16), "JSON": parsed.Document().Compact(),
		"two documents": "---\n" + strings.Replace(clean, "\ntopics:\n", "\n---\ntopics:\n", 1) + "---\n",
	} {
		if got := rewritten(t, text); got != clean {
			t.Errorf("%s came back as:\n%s", name, got)
		}
	}
}

func TestShortFormsMeanTheLongOnes(t *testing.T) {
	const short = `
x-kept: &kept {retention: {time: 4320m, size: 1024m}, messageTTL: 7200}
topics:
  orders:
    policies: {<<: *kept, messageTTL: 1w, deduplication: yes, subscriptionTypes: shared}
    grants: {app: "consume, produce"}
    properties: {port: 8080, zip: 01234, day: 2024-03-01}
    schema: {type: avro, definition: {type: record, name: R, fields: [{name: n, type: ["null", int], default: null}]}}
    subscriptions: [a]
`
	const long = `version: 1
topics:
  public/default/orders:
    properties: {day: "2024-03-01", port: "8080", zip: "01234"}
    grants:
      app: [produce, consume]
    policies:
      deduplication: true
      messageTTL: 7d
      retention: {time: 3d, size: 1G}
      subscriptionTypes: [Shared]
    schema:
      type: AVRO
      definition: '{"type":"record","name":"R","fields":[{"name":"n","type":["null","int"],"default":null}]}'
    subscriptions:
      a: {}
`
	if got := rewritten(t, short); got != long {
		t.Errorf("got:\n%s", got)
	}
}

func TestAMistakeIsNamedByItsLine(t *testing.T) {
	const inPolicies = "topics:\n  t:\n    policies:\n      "
	bomb := "x-0: &a0 [x]\n"
	for i := range 9 {
		bomb += strings.NewReplacer("N", string(rune('1'+i)), "M", string(rune('0'+i))).
			Replace("x-N: &aN [*aM,*aM,*aM,*aM,*aM,*aM,*aM,*aM,*aM]\n")
	}
	for text, want := range map[string]string{
		"":                                       "f: it is empty",
		"# nothing\n":                            "f: it is empty",
		"tenants: \xff":                          "f: it is not UTF-8 text",
		"tenants:\n\tacme:":                      "f:2: not YAML: a tab cannot indent it",
		"```yaml":                                "f:1: not YAML: ",
		"topics:\n  a:\n  b: *c":                 "f:3: not YAML: unknown anchor",
		"- acme":                                 "f:1: expected keys with their values, but found a list",
		"version: 2":                             "f:1: this release reads version 1 of the format, not 2",
		"\ntennants:":                            "f:2: unknown key 'tennants': did you mean tenants?",
		"tenants:\n  a:\n    colour: red":        "f:3: unknown key 'colour': the keys here are adminRoles, allowedClusters",
		"tenants:\n  a:\n  a:":                   "f:3: 'a' is given on line 2 too",
		"tenants:\n  a b:":                       `f:2: the name "a b" may hold only`,
		"tenants:\n  ..:":                        "f:2: a name cannot be '.' or '..'",
		"tenants:\n  a:\n    namespaces:":        "f:3: namespaces belongs at the top of the file",
		"namespaces:\n  orders:":                 "f:2: Invalid namespace format",
		"topics:\n  t:\n  public/default/t:":     "f:3: the topic persistent://public/default/t is given on line 2 too",
		"topics:\n  t-partition-0:":              `f:2: "t-partition-0" is the name of a partition`,
		"topics:\n  t:\n    partitions: four":    "f:3: expected a whole number, but found 'four'",
		"topics:\n  t:\n    partitions: -1":      "f:3: -1 is not from 0 to",
		"topics:\n  t:\n    retention:":          "f:3: retention belongs under policies",
		"topics:\n  t:\n    grants: {a: [read]}": "f:3: expected one of produce, consume,",
		"topics:\n  t:\n    \"\\e[2J\": 1":       `f:3: unknown key '\x1b[2J'`,

		inPolicies + "message-ttl: 1h":                  "f:4: unknown key 'message-ttl': did you mean messageTTL?",
		inPolicies + "maxTopics: 1":                     "f:4: maxTopics is not among the policies of a topic",
		inPolicies + "messageTTL:":                      "f:4: expected a time, such as 90s, 10m or 3d, but found no value",
		inPolicies + "messageTTL: 100y":                 "f:4: 100y is more than the most",
		inPolicies + "retention: 3d":                    "f:4: expected keys such as time, size, but found '3d'",
		inPolicies + "retention: {time: 3d}":            "f:4: the key size is missing",
		inPolicies + "retention: {time: 90, size: 1G}":  "f:4: 90 is not a multiple of 1m",
		inPolicies + "retention: {time: 1h, size: 1GB}": "f:4: expected a size, such as 512K, 10M or 2G, but found '1GB'",

		"topics:\n  t:\n    schema: {type: AVRO, definition: '{'}":      "f:3: Invalid schema definition data for AVRO schema",
		"topics:\n  t:\n    schema: {type: AVRO, file: none.avsc}":      "f:3: open none.avsc",
		"topics:\n  non-persistent://a/b/c:\n    subscriptions: [s]":    "f:3: a non-persistent topic has a subscription only while",
		"topics:\n  non-persistent://a/b/c:\n    properties: {a: b}":    "f:3: a non-persistent topic can have only",
		"topics:\n  t: &t\n    <<: *t":                                  "f:2: this merges itself",
		bomb + "topics: {t: {schema: {type: AVRO, definition: *a9}}}\n": "f: its aliases make it too large",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gave %v, want one line: %s", text, err, want)
		}
	}
}

// What is read can be written, and reads back as the same.
func FuzzParse(f *testing.F) {
	f.Add(everything(f))
	f.Add("topics: {t: {properties: {\" a\\n\": \"b\\n\\n\", '<<': '~', '1:2': \"\\t\"}}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file: ") { // It would read whatever the fuzzer names.
			return
		}
		if _, err := Parse("f", []byte(text)); err != nil {
			return
		}
		if once := rewritten(t, text); rewritten(t, once) != once {
			t.Errorf("this changes when it is read again:\n%s", once)
		}
	})
}
