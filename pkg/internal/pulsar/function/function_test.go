package function_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	named  = `{"tenant":"public","namespace":"default","name":"x"}`
	python = `{"py":"shout.py","className":"shout","inputs":["a"]}`
	golang = `{"go":"shout","inputs":["a"]}`
	java   = `{"jar":"shout.jar","className":"Shout","inputs":["a"]}`
)

// configOf lays each document over those before it.
func configOf(t *testing.T, documents ...string) (config function.Config) {
	t.Helper()
	for _, document := range append([]string{named}, documents...) {
		if err := json.Unmarshal([]byte(document), &config); err != nil {
			t.Fatal(err)
		}
	}
	return config
}

func complete(t *testing.T, documents ...string) function.Config {
	t.Helper()
	config, err := configOf(t, documents...).Complete()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func wantJSON(t *testing.T, value any, want string) {
	t.Helper()
	got, err := api.Marshal(value)
	if err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
}

func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	if api.StatusOf(err) != http.StatusBadRequest || !strings.HasPrefix(err.Error(), reason) {
		t.Errorf("got %v, want the refusal %q", err, reason)
	}
}

func TestAConfigIsShownWithPulsarsDefaults(t *testing.T) {
	wantJSON(t, complete(t, python, `{"output":"b","inputTypeClassName":"T"}`).Shown(),
		`{"tenant":"public","namespace":"default","name":"x","className":"shout",`+
			`"inputSpecs":{"a":{"schemaProperties":{},"consumerProperties":{},"poolMessages":false,"regexPattern":false}},`+
			`"output":"b","producerConfig":{"useThreadLocalProducers":false,"batchBuilder":"","compressionType":"LZ4"},`+
			`"processingGuarantees":"ATLEAST_ONCE","retainOrdering":false,"retainKeyOrdering":false,`+
			`"forwardSourceMessageProperty":true,"userConfig":{},"runtime":"PYTHON","autoAck":true,"parallelism":1,`+
			`"resources":{"cpu":1.0,"ram":1073741824,"disk":10737418240},`+
			`"cleanupSubscription":true,"subscriptionPosition":"Latest"}`)
}

func TestEveryWayToNameAnInputIsFolded(t *testing.T) {
	config := complete(t, python, `{"topicsPattern":"p-.*","customSerdeInputs":{"s":"my.Serde"},
		"customSchemaInputs":{"j":"{\"schemaType\":\"json\"}"},"inputSpecs":{"a":{"receiverQueueSize":5}}}`)
	specs := config.InputSpecs
	isFolded := specs["p-.*"].IsPattern && specs["s"].SerdeClassName == "my.Serde" && specs["j"].SchemaType == "json"
	if !isFolded || *specs["a"].ReceiverQueueSize != 5 || len(config.InputTopics()) != 3 {
		t.Errorf("%+v", specs)
	}
}

func TestABadConfigIsRefusedInPulsarsWords(t *testing.T) {
	const once = `{"processingGuarantees":"EFFECTIVELY_ONCE"}`
	for _, c := range []struct{ base, change, reason string }{
		{python, `{"inputs":[]}`, "No input topic(s) specified for the function"},
		{python, `{"inputs":["a/b"]}`, "Input topic a/b is invalid"},
		{python, `{"logTopic":"a/b"}`, "LogTopic topic a/b is invalid"},
		{python, `{"output":"persistent://public/default/a"}`, "Output topic persistent://public/default/a is also being"},
		{python, `{"className":""}`, "Function classname cannot be null"},
		{python, `{"py":""}`, "Function language runtime is either not set or cannot be determined"},
		{python, `{"parallelism":0}`, "Function parallelism must be a positive number"},
		{python, `{"resources":{"cpu":0}}`, "The cpu allocation for the function must be positive"},
		{python, `{"timeoutMs":0}`, "Function timeout must be a positive number"},
		{python, `{"timeoutMs":1,"processingGuarantees":"MANUAL"}`, "Message timeout can only be specified"},
		{python, `{"deadLetterTopic":"d"}`, "Dead Letter Topic specified, however max retries is set to infinity"},
		{python, `{"retainOrdering":true,"retainKeyOrdering":true}`, "Only one of retain ordering or retain key"},
		{python, `{"autoAck":false,"processingGuarantees":"ATMOST_ONCE"}`, "When Guarantees == ATMOST_ONCE"},
		{python, `{"processingGuarantees":"TWICE"}`, `The processingGuarantees "TWICE" is not one of`},
		{python, `{"customSchemaInputs":{"a":"json"}}`, "Incorrect custom schema inputs"},
		{python, `{"maxMessageRetries":0}`, "Message retries not yet supported in python"},
		{python, `{"windowConfig":{"windowLengthCount":2}}`, "There is currently no support windowing in python"},
		{python, once, "Effectively-once processing guarantees not yet supported in Python"},
		{golang, once, "Effectively-once processing guarantees not yet supported in Go function"},
		{golang, `{"retainKeyOrdering":true}`, "Retain Key Orderering not yet supported in Go function"},
		{java, `{"windowConfig":{}}`, "Window length is not specified"},
		{java, `{"maxMessageRetries":1,"processingGuarantees":"EFFECTIVELY_ONCE"}`, "MaxMessageRetries and Effectively"},
	} {
		_, err := configOf(t, c.base, c.change).Complete()
		wantRefusal(t, err, c.reason)
	}
}

func TestAnUpdateKeepsWhatItDoesNotName(t *testing.T) {
	old := complete(
		t,
		python,
		`{"output":"b","userConfig":{"a":1,"b":2},"resources":{"ram":5},"subscriptionPosition":"Earliest"}`,
	)
	change := `{"parallelism":3,"userConfig":{"c":12345678901234567890},"resources":{"cpu":2},"subscriptionPosition":"Latest"}`
	updated, err := old.Updated(configOf(t, change))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, []any{updated.Output, updated.Parallelism, updated.UserConfig, updated.Resources, updated.Position},
		`["b",3,{"c":12345678901234567890},{"cpu":2.0,"ram":5,"disk":10737418240},"Earliest"]`)
	if same, err := old.Updated(configOf(t, `{"inputs":["a"]}`)); err != nil || !same.Equal(old) || updated.Equal(old) {
		t.Errorf("an update without a change gave %+v, %v", same, err)
	}
	for change, reason := range map[string]string{
		`{"inputs":["b"]}`:                  "Input Topics cannot be altered",
		`{"topicsPattern":"a"}`:             "isRegexPattern for input topic a cannot be altered",
		`{"processingGuarantees":"MANUAL"}`: "Processing Guarantees cannot be altered",
		`{"subName":"s"}`:                   "Subscription Name cannot be altered",
		`{"retainOrdering":true}`:           "Retain Ordering cannot be altered",
		`{"go":"shout"}`:                    "Runtime cannot be altered",
		`{"outputSchemaType":"json"}`:       "Output Schema mismatch",
		`{"output":"a"}`:                    "Output topic a is also being used as an input",
	} {
		_, err := old.Updated(configOf(t, change))
		wantRefusal(t, err, reason)
	}
}

func TestANameMustSuitAFolder(t *testing.T) {
	for _, local := range []string{"", " ", "..", "a/b", `a\b`, "a\x00", "\xff", strings.Repeat("x", 201)} {
		wantRefusal(t, function.NameOf("public", "default", local).Check(), `"`)
	}
	if err := function.NameOf("public", "default", "café 1").Check(); err != nil {
		t.Error(err)
	}
}

func TestStateIsShownByItsKind(t *testing.T) {
	var absent *function.Value
	two, _ := absent.Plus(2)
	minusOne, _ := two.Plus(-3)
	text := function.Value{Data: []byte("8 bytes!"), Version: 2}
	wantJSON(t, []function.State{minusOne.State("n"), text.State("t"), function.Value{Data: []byte{255}}.State("b")},
		`[{"key":"n","numberValue":-1,"version":0},{"key":"t","stringValue":"8 bytes!","version":2},`+
			`{"key":"b","byteValue":"/w==","version":0}]`)
	_, err := (&function.Value{Data: []byte("x")}).Plus(1)
	wantRefusal(t, err, "The value is not a counter")
}

func TestStatsAverageOnlyTheInstancesThatHaveWorked(t *testing.T) {
	worked := func(received int64, latency api.Double, last int64) (instance function.NumberedMetrics) {
		instance.Metrics.Counts = function.Counts{Received: received, LatencyMs: &latency}
		instance.Metrics.LastInvocation = &last
		return instance
	}
	stats := function.StatsOf([]function.NumberedMetrics{worked(1, 2, 50), {}, worked(4, 6, 30)})
	wantJSON(
		t,
		[]any{stats.Received, stats.LatencyMs, stats.LastInvocation, stats.LastMinute.LatencyMs},
		`[5,4.0,50,null]`,
	)
}
