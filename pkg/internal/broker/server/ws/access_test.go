package ws_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

const grants = "/admin/v2/namespaces/acme/app/permissions/"

func secured(t *testing.T) rig {
	t.Helper()
	r := start(t, authtest.Settings()).as("root")
	r.do("PUT", "/admin/v2/tenants/acme", `{"adminRoles":["boss"],"allowedClusters":["standalone"]}`)
	r.do("PUT", "/admin/v2/tenants/other", `{"adminRoles":["rival"],"allowedClusters":["standalone"]}`)
	for _, ns := range []string{"/admin/v2/namespaces/acme/app", "/admin/namespaces/acme/standalone/app"} {
		r.do("PUT", ns, "")
		r.do("POST", ns+"/permissions/producer", `["produce"]`)
		r.do("POST", ns+"/permissions/consumer", `["consume"]`)
	}
	return r
}

func TestEveryPathAnswersEachRoleWithItsTokenInTheHeaderOrTheQuery(t *testing.T) {
	const producers, consumers, admins = "401 403 403 101 403 101 101", "401 403 403 403 101 101 101", "401 403 403 403 403 101 101"
	r := secured(t)
	paths := map[string]string{
		"/ws/v3/consumer/s?subscriptionType=Shared&topics=acme/app/a,acme/app/b":       consumers,
		"/ws/v3/consumer/like?subscriptionType=Shared&topicsPattern=acme/app/.*":       consumers,
		"/ws/v3/consumer/s?subscriptionType=Shared&topics=acme/app/a,public/default/t": "401 403 403 403 403 403 101",
		"/ws/v3/consumer/like?topicsPattern=acme/app/matches-nothing":                  consumers,
		// Dead letters are produced with the client's own rights.
		"/ws/v2/consumer/persistent/acme/app/t/s?subscriptionType=Shared&maxRedeliverCount=1": admins,
		"/ws/v2/producer/persistent/nobody/app/t?":                                            "401 403 403 403 403 403 404",
		"/ws/v2/nothing?": "401 404 404 404 404 404 404",
	}
	for _, form := range []string{"/ws/v2/%s/%s/acme/app/t", "/ws/%s/%s/acme/standalone/app/t"} {
		for _, domain := range []string{"persistent", "non-persistent"} {
			paths[fmt.Sprintf(form, "producer", domain)+"?"] = producers
			paths[fmt.Sprintf(form, "consumer", domain)+"/s?subscriptionType=Shared"] = consumers
			paths[fmt.Sprintf(form, "reader", domain)+"?"] = consumers
		}
	}
	for path, want := range paths {
		var byHeader, byQuery []string
		for _, role := range []string{"", "stranger", "rival", "producer", "consumer", "boss", "root"} {
			_, status := r.as(role).dial(path)
			byHeader = append(byHeader, fmt.Sprint(status))
			_, status = r.as("").
				dial(path + "&token=" + strings.TrimPrefix(authtest.Bearer(role).Get("Authorization"), "Bearer "))
			byQuery = append(byQuery, fmt.Sprint(status))
		}
		if strings.Join(byHeader, " ") != want || strings.Join(byQuery, " ") != want {
			t.Errorf("%s: %v and %v, want %s", path, byHeader, byQuery, want)
		}
	}
}

func TestRevokingAGrantClosesTheConnection(t *testing.T) {
	r := secured(t)
	r.do("PUT", "/admin/v2/persistent/acme/app/t/partitions", "2")
	producer := r.as("producer").open("/ws/v2/producer/persistent/acme/app/t")
	var consumers []client
	for _, path := range []string{"/ws/v2/consumer/persistent/acme/app/t/s", "/ws/v2/reader/persistent/acme/app/t", "/ws/v3/consumer/like?topicsPattern=acme/app/.*"} {
		consumers = append(consumers, r.as("consumer").open(path))
	}
	r.do("DELETE", grants+"consumer", "")
	producer.publish("secret")
	for _, c := range consumers {
		c.wantClosed(websocket.StatusPolicyViolation, "Not authorized")
	}
	r.do("DELETE", grants+"producer", "")
	producer.wantClosed(websocket.StatusPolicyViolation, "Not authorized")
}

func TestASubscriptionMayBeReservedForOtherRoles(t *testing.T) {
	r := secured(t)
	r.do("POST", grants+"subscription/reserved", `["someone"]`)
	if _, status := r.as("consumer").
		dial("/ws/v2/consumer/persistent/acme/app/t/reserved"); status != http.StatusForbidden {
		t.Error(status)
	}
}

func TestAConnectionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	r := secured(t)
	token := authtest.Token("root", jwt.MapClaims{"exp": time.Now().Add(3 * time.Second).Unix()})
	r.as("").open(readerOf+"t?token="+token).wantClosed(websocket.StatusPolicyViolation, "expired")
}

func TestAWebPageOfAnotherOriginNeedsAToken(t *testing.T) {
	open := start(t, nil)
	closed := secured(t)
	page := http.Header{"Origin": {"http://page.test"}}
	open.header, closed.header = page, page
	if _, status := open.dial(producerOf + "t"); status != http.StatusForbidden {
		t.Error("a WebSocket:", status)
	}
	if status, _ := open.request("POST", postTo+"t", `{"messages":[]}`); status != http.StatusForbidden {
		t.Error("a post:", status)
	}
	closed.open(producerOf + "t?token=" + authtest.Token("root")).publish("a")
	open.header = http.Header{"Origin": {open.broker.AdminURL()}}
	open.open(producerOf + "t").publish("a")
}
