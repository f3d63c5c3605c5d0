package metrics_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestPrometheusReadsTheFamiliesThatDashboardsQuery(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The client opens a second connection if a lookup names the broker otherwise than its URL does.
	broker := pulsartest.Start(t, pulsartest.WithSetting("advertisedAddress", "127.0.0.1"))
	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: broker.ServiceURL(), Logger: pulsarlog.DefaultNopLogger()},
	)
	check(err)
	defer client.Close()
	const subscription = "a\"b\\c"
	_, err = client.Subscribe(pulsar.ConsumerOptions{Topic: "t", SubscriptionName: subscription})
	check(err)
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: "t", DisableBatching: true})
	check(err)
	for _, size := range []int{1, 1, 3000} {
		_, err := producer.Send(t.Context(), &pulsar.ProducerMessage{Payload: make([]byte, size)})
		check(err)
	}
	broker.Advance(time.Minute) // Buckets show the last whole period.

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, broker.AdminURL()+"/metrics", nil)
	check(err)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer func() { check(response.Body.Close()) }()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	check(err)
	for name, family := range families {
		if family.GetHelp() == "" {
			t.Errorf("%s has no HELP line", name)
		}
	}
	for name, want := range map[string]float64{
		"pulsar_in_messages_total": 3, "pulsar_subscription_back_log": 3, "pulsar_active_connections": 1,
		"pulsar_entry_size_le_128": 2, "pulsar_entry_size_le_4_kb": 1, "pulsar_entry_size_count": 3,
		"pulsar_storage_write_latency_count": 3, "pulsar_broker_lookup_failures_total": 0,
	} {
		series := families[name].GetMetric()
		if len(series) != 1 || series[0].GetGauge().GetValue()+series[0].GetCounter().GetValue() != want {
			t.Errorf("%s is %v, want %v", name, series, want)
		}
	}
	for _, label := range families["pulsar_subscription_back_log"].GetMetric()[0].GetLabel() {
		if label.GetName() == "subscription" && label.GetValue() != subscription {
			t.Errorf("the subscription is called %q", label.GetValue())
		}
	}
}
