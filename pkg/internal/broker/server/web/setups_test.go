package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// step is a request under /admin/v2, as a super user, with the status and a part of the answer that Apache
// Pulsar gives.
type step struct {
	request, body string
	status        int
	answer        string
}

func play(t *testing.T, url, contentType string, steps []step) {
	t.Helper()
	for _, s := range steps {
		method, path, _ := strings.Cut(s.request, " ")
		header := authtest.Bearer("root")
		header.Set("Content-Type", contentType)
		request := authtest.Request{Method: method, URL: url + "/admin/v2/" + path, Body: s.body, Header: header}
		status, answer := request.Do()
		if status != s.status || !strings.Contains(answer, s.answer) {
			t.Errorf("%s %s as %q: got %d %s, want %d %s",
				s.request, s.body, contentType, status, answer, s.status, s.answer)
		}
	}
}

const (
	asJSON  = "application/json"
	orders  = "persistent/public/default/orders"
	public  = "namespaces/public/default"
	cluster = `{"serviceUrl":"http://broker:8080/"}`
	tenant  = `{"adminRoles":["boss"],"allowedClusters":["standalone"]}`
	grants  = `{"auth_policies":{"namespace_auth":{"app":["produce"]}},"replication_clusters":["standalone"]}`
)

func TestAScriptMayCreateWhatIsBuiltInOnce(t *testing.T) {
	play(t, start(t, authtest.Settings()), asJSON, []step{
		{"GET " + public + "/permissions", "", 200, "{}"},
		{"PUT clusters/standalone", cluster, 200, ""},
		{"PUT tenants/public", tenant, 204, ""},
		{"PUT " + public, grants, 204, ""},
		{"PUT namespaces/pulsar/system", "", 204, ""},
		{"GET clusters/standalone", "", 200, "http://broker:8080/"},
		{"GET tenants/public", "", 200, "boss"},
		{"GET " + public + "/permissions", "", 200, `{"app":["produce"]}`},
		{"PUT clusters/standalone", cluster, 409, ""},
		{"PUT tenants/public", tenant, 409, ""},
		{"PUT " + public, grants, 409, ""},
		{"PUT namespaces/pulsar/system", "", 409, ""},
	})
}

func TestWhatIsBuiltInStaysOnceItIsChangedOrUsed(t *testing.T) {
	play(t, start(t, authtest.Settings()), asJSON, []step{
		{"PUT " + orders, "", 204, ""},
		{"PUT " + public, grants, 409, ""},
		{"PUT tenants/public", tenant, 409, ""},
		{"POST namespaces/pulsar/system/messageTTL", "5", 204, ""},
		{"PUT namespaces/pulsar/system", grants, 409, ""},
		{"POST tenants/pulsar", tenant, 204, ""},
		{"PUT tenants/pulsar", tenant, 409, ""},
	})
}

func TestOnAnOpenBrokerCreatingWhatIsBuiltInAsItIsStaysAConflict(t *testing.T) {
	play(t, start(t, nil), asJSON, []step{
		{"PUT tenants/public", `{"allowedClusters":["standalone"]}`, 409, ""},
		{"PUT " + public, "", 409, ""},
		{"PUT " + public, `{"replication_clusters":[],"properties":{}}`, 409, ""},
		{"PUT " + public, grants, 204, ""},
	})
}

func TestEachRouteTakesTheContentTypesThatPulsarsDoes(t *testing.T) {
	url := start(t, nil)
	play(t, url, "text/plain;charset=UTF-8", []step{
		{"PUT " + orders + "/partitions", "2", 204, ""},
		{"POST " + orders + "/deduplicationEnabled", "true", 204, ""},
		{"POST " + orders + "/publishRate", "{}", 415, ""},
		{"POST " + public + "/messageTTL", "5", 415, ""},
		{"DELETE " + public + "/messageTTL", "", 415, ""},
		{"DELETE " + orders + "/maxProducers", "", 204, ""},
	})
	play(t, url, "application/x-www-form-urlencoded", []step{{"POST " + orders + "/partitions", "3", 415, ""}})
	play(t, url, "application/problem+json", []step{
		{"POST " + orders + "/partitions", "3", 204, ""},
		{"POST " + public + "/messageTTL", "5", 415, ""},
	})
	play(t, url, "", []step{
		{"POST " + orders + "/partitions", "4", 415, "without a Content-Type"},
		{"PUT " + orders + "/subscription/s", "", 204, ""},
	})
}

func TestBodiesAreReadAsJacksonReadsThem(t *testing.T) {
	const rate = public + "/publishRate"
	play(t, start(t, nil), asJSON, []step{
		{"POST " + rate, "\uFEFF" + `{"publishThrottlingRateInMsg":7.9,"PublishThrottlingRateInByte":5}`, 204, ""},
		{"GET " + rate, "", 200, `{"publishThrottlingRateInMsg":7,"publishThrottlingRateInByte":-1}`},
		{"POST " + rate, `{"publishThrottlingRateInMsg":" +7 ","publishThrottlingRateInByte":null}`, 204, ""},
		{"GET " + rate, "", 200, `{"publishThrottlingRateInMsg":7,"publishThrottlingRateInByte":0}`},
		{"POST " + rate, `{"publishThrottlingRateInMsg":"7.9"}`, 400, ""},
		{"POST " + public + "/deduplication", "1", 204, ""},
		{"GET " + public + "/deduplication", "", 200, "true"},
		{"POST " + public + "/subscriptionAuthMode", "1", 204, ""},
		{"GET " + public + "/subscriptionAuthMode", "", 200, "Prefix"},
		{"POST " + public + "/persistence", "null", 400, "should not be null"},
		{"PUT " + public + "/properties", "{\"place\":\"caf\xe9\"}", 400, "UTF-8"},
	})
}

func TestReservedNamesAndOtherStatuses(t *testing.T) {
	play(t, start(t, nil), asJSON, []step{
		{"PUT " + orders + "__transaction_pending_ack", "", 400, "system topic format"},
		{"PUT persistent/pulsar/system/__transaction_log_1/partitions", "2", 400, "system topic format"},
		{"PUT " + orders + "__transaction_pending_ack/subscription/s", "", 409, ""},
		{"PUT " + orders + "-partition-0", "", 412, "if there isn't a partitioned topic orders created"},
		{"PUT tenants/acme", `{"adminRoles":[" boss"],"allowedClusters":["standalone"]}`, 412, "whitespace"},
		{"PUT " + orders + "/subscription/s", "", 204, ""},
		{"POST " + orders + "/subscription/s/skip/x", "", 404, ""},
		{"POST " + orders + "/all_subscription/expireMessages/1", "", 409, "not issued"},
		{"POST " + public + "/persistence", `{"bookkeeperEnsemble":1}`, 400, "WriteQuorum"},
		{"POST " + public + "/maxTopicsPerNamespace", "1", 204, ""},
		{"PUT " + orders + "2", "", 409, "Exceed maximum"},
		{"PUT " + orders + "2/partitions", "1", 412, "Exceed maximum"},
		{"POST " + orders + "/trim", "", 200, ""},
		{"POST " + public + "/replication", `["standalone"]`, 200, ""},
	})
}

func TestFirstUseGivesNoPartitionsToDeadLettersAndRetries(t *testing.T) {
	const firstUse = "/partitions?checkAllowAutoCreation=true"
	url := start(t, map[string]string{"allowAutoTopicCreationType": "partitioned", "defaultNumPartitions": "2"})
	play(t, url, asJSON, []step{
		{"GET " + orders + "-app-DLQ" + firstUse, "", 200, `"partitions":0`},
		{"GET " + orders + "-app-RETRY" + firstUse, "", 200, `"partitions":0`},
		{"GET " + orders + "-partition-3" + firstUse, "", 200, `"partitions":0`},
		{"GET " + orders + "-partition-key" + firstUse, "", 200, `"partitions":2`},
	})
}

func TestALookupAnswersWithTheListenerThatItNames(t *testing.T) {
	url := start(t, map[string]string{"advertisedListeners": "in:pulsar://broker:6650, out:pulsar://localhost:16650"})
	for _, c := range []struct{ query, header, want string }{
		{"", "", `"brokerUrl":"pulsar://broker:6650"`},
		{"out", "", `"brokerUrl":"pulsar://localhost:16650"`},
		{"", "out", `"brokerUrl":"pulsar://localhost:16650"`},
		{"other", "", "the broker do not have other listener"},
	} {
		_, answer := authtest.Request{
			Method: http.MethodGet,
			URL:    url + "/lookup/v2/topic/" + orders + "?listenerName=" + c.query,
			Header: http.Header{"X-Pulsar-Listenername": {c.header}},
		}.Do()
		if !strings.Contains(answer, c.want) {
			t.Errorf("%+v: got %s", c, answer)
		}
	}
}

func TestTheMonitoringMetricsOfAnIdleBrokerNameItsCluster(t *testing.T) {
	play(t, start(t, nil), asJSON, []step{{"GET broker-stats/metrics", "", 200, `"cluster":"standalone"`}})
}
