package broker_test

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
)

func TestMain(m *testing.M) {
	// pulsar-client-go leaves those of its transactions running after it is closed.
	const client = "github.com/apache/pulsar-client-go/pulsar."
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(client+"newTransaction.func1"),
		goleak.IgnoreAnyFunction(client+"(*transactionHandler).runEventsLoop"))
}

func start(t *testing.T, config broker.Config) *broker.Broker {
	t.Helper()
	b, err := broker.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func TestABrokerIsUsableAtOnceAndLeavesNothingBehind(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	b := start(t, broker.Config{})
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for path, want := range map[string]string{"clusters": `["standalone"]`, "namespaces/public": `["public/default"]`} {
		response, err := client.Get(b.AdminURL() + "/admin/v2/" + path)
		if err != nil {
			t.Fatal(err)
		}
		if body, _ := io.ReadAll(response.Body); response.Body.Close() != nil || string(body) != want {
			t.Errorf("%s answered %s, want %s", path, body, want)
		}
	}
	if !strings.HasPrefix(b.ServiceURL(), "pulsar://127.0.0.1:") {
		t.Errorf("it listens on %s", b.ServiceURL())
	}
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAFailedStartNamesItsCauseAndFreesTheDirectory(t *testing.T) {
	busyDir := t.TempDir()
	dir := t.TempDir()
	busy, _ := url.Parse(start(t, broker.Config{Dir: busyDir}).AdminURL())
	for want, config := range map[string]broker.Config{
		"setting defaultNumPartitions":  {Dir: dir, Settings: map[string]string{"defaultNumPartitions": "many"}},
		"setting authenticationEnabled": {Dir: dir, Settings: map[string]string{"authenticationEnabled": "true"}},
		"port " + busy.Port():           {Dir: dir, Settings: map[string]string{"webServicePort": busy.Port()}},
		"is locked by process":          {Dir: busyDir},
	} {
		if _, err := broker.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	start(t, broker.Config{Dir: dir})
}
