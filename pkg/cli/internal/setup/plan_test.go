package setup_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newBroker knows a second cluster.
func newBroker(t *testing.T) *rest.Client {
	t.Helper()
	client := &rest.Client{
		BaseURL: pulsartest.Start(t).AdminURL(),
		HTTP:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: rest.Parallelism}},
	}
	t.Cleanup(client.HTTP.CloseIdleConnections)
	must(
		client.Do(
			t.Context(),
			rest.Request{Method: http.MethodPut, Path: "/admin/v2/clusters/east", Body: api.NewCluster()},
		),
	)
	return client
}

// apply also checks that nothing is left to do.
func apply(t *testing.T, client *rest.Client, s *setup.Setup, options setup.Options) {
	t.Helper()
	plan, err := s.Plan(t.Context(), client, options)
	if err == nil {
		err = plan.Apply(t.Context(), func(setup.Change, string) error { return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	if again := must(s.Plan(t.Context(), client, options)); len(plan.Changes) == 0 || len(again.Changes) > 0 {
		t.Fatalf("after %d changes there are still %v", len(plan.Changes), again.Changes)
	}
}

func parse(text string) *setup.Setup { return must(setup.Parse("f", []byte(text))) }

func exported(t *testing.T, client *rest.Client, selection setup.Selection) string {
	t.Helper()
	return must(must(setup.Read(t.Context(), client, selection)).YAML())
}

func TestEverythingGoesFromOneBrokerToAnother(t *testing.T) {
	t.Parallel()
	_, want, _ := strings.Cut(strings.ReplaceAll(string(must(os.ReadFile("testdata/everything.yaml"))), "\r\n", "\n"),
		"\n")
	first := newBroker(t)
	second := newBroker(t)
	apply(t, first, parse(want), setup.Options{})
	apply(t, second, must(setup.Read(t.Context(), first, setup.Selection{})), setup.Options{Prune: true})
	if got := exported(t, second, setup.Selection{}); got != want {
		t.Errorf("the second broker has:\n%s", got)
	}

	apply(
		t,
		second,
		parse(
			"{resourceGroups: {batch: }, tenants: {acme: }, namespaces: {acme/shop: }, topics: {acme/shop/archived: }}",
		),
		setup.Options{Prune: true},
	)
	// Pulsar has no way to remove these policies.
	const bare = `version: 1
tenants:
  acme:
    allowedClusters: [east, standalone]
namespaces:
  acme/shop:
    bundles: 2
    policies:
      allowedClusters: [east, standalone]
      autoUpdateStrategy: Backward
      replicationClusters: [standalone]
      schemaAutoUpdate: false
topics:
  acme/shop/archived:
    partitions: 1
`
	if got := exported(t, second, setup.Selection{Names: []string{"acme"}}); got != bare {
		t.Errorf("pruning left:\n%s", got)
	}

	third := newBroker(t)
	apply(
		t,
		third,
		must(setup.Read(t.Context(), first, setup.Selection{Names: []string{"acme/shop/pairs"}, WithParents: true})),
		setup.Options{},
	)
	if got := exported(
		t, third, setup.Selection{},
	); !strings.Contains(got, "  batch: {") || !strings.Contains(got, "acme/shop/pairs:") ||
		strings.Contains(got, "orders") {
		t.Errorf("one topic with its parents gave:\n%s", got)
	}
}

// Whichever of the three changes first, the broker checks it against the other two.
func TestRetentionAndQuotasMoveTogetherInAnyDirection(t *testing.T) {
	t.Parallel()
	client := newBroker(t)
	for _, limits := range [][4]string{{"2h", "2G", "1h", "1G"}, {"9h", "9G", "8h", "8G"}, {"2h", "20G", "1h", "19G"}, {"9h", "2G", "8h", "1G"}, {"2m", "2M", "1m", "1M"}} {
		policies := "{policies: {retention: {time: " + limits[0] + ", size: " + limits[1] + "}, backlogAgeQuota: {time: " + limits[2] +
			", policy: producer_exception}, backlogSizeQuota: {size: " + limits[3] + ", policy: producer_exception}}}"
		apply(
			t,
			client,
			parse("{namespaces: {public/default: "+policies+"}, topics: {t: "+policies+"}}"),
			setup.Options{},
		)
	}
}

func TestLimitsRiseBeforeAndFallAfterWhatTheyLimit(t *testing.T) {
	t.Parallel()
	client := newBroker(t)
	apply(
		t,
		client,
		parse("{namespaces: {public/default: {policies: {maxTopics: 1}}}, topics: {a: , b: }}"),
		setup.Options{},
	)
	apply(
		t,
		client,
		parse("{namespaces: {public/default: {policies: {maxTopics: 3}}}, topics: {c: }}"),
		setup.Options{},
	)
}

func TestWhatCouldNotBeFinishedIsRefused(t *testing.T) {
	t.Parallel()
	client := newBroker(t)
	apply(
		t,
		client,
		parse(
			"{tenants: {a: }, namespaces: {a/wide: {policies: {replicationClusters: [east, standalone], schemaValidation: true}}}}",
		),
		setup.Options{},
	)
	for text, want := range map[string]string{
		"tenants: {a: }": "f:1: the namespace a/wide is on several clusters",
		"topics: {a/wide/t: {policies: {schemaValidation: false}}}":   "cannot overrule",
		"topics: {a-partition-b: {partitions: 2}}":                    "cannot have -partition- in it",
		"namespaces: {a/wide: {policies: {allowedClusters: [east]}}}": `the replication cluster "standalone" is not among`,
		"topics: {a/wide/t: {policies: {offload: {afterSize: 1G}}}}":  "The driver is not supported",
		"topics: {a/wide/t: {policies: {maxMessageSize: 1G}}}":        "smaller than that in the broker-level",
	} {
		if _, err := parse(text).Plan(t.Context(), client, setup.Options{Prune: true}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", text, err, want)
		}
	}
}

func TestThreePartNamespacesAndOddNamesSurvive(t *testing.T) {
	t.Parallel()
	first := newBroker(t)
	second := newBroker(t)
	apply(t, first, parse(`
namespaces:
  public/standalone/old: {bundles: 8, policies: {messageTTL: 1h}, properties: {"a?b": "c\nd"}}
topics:
  by-partition-key: {subscriptions: [s]}
  persistent://public/standalone/old/t: {subscriptions: [s]}
  "a+b%2F c?#:d": {grants: {"r/1 +%": produce}, subscriptions: {"..": , "s+/%": {policies: {dispatchRate: {messages: 1}}}}}
`), setup.Options{})
	text := exported(t, first, setup.Selection{})
	apply(t, second, parse(text), setup.Options{})
	if got := exported(
		t, second, setup.Selection{},
	); got != text || !strings.Contains(got, "r/1 +%") || !strings.Contains(got, "bundles: 8") ||
		!strings.Contains(got, "by-partition-key") {
		t.Errorf("the first has:\n%s\nand the second:\n%s", text, got)
	}
}
