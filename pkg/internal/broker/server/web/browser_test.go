package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestAWebPageCannotDriveAnOpenBrokerWhileOtherClientsCan(t *testing.T) {
	const browser = "User-Agent: Mozilla/5.0 Firefox/140.0|Accept-Language: en|"
	open := start(t, map[string]string{"advertisedAddress": "pulsar.test"})
	anonymous := start(t, authtest.Settings("advertisedAddress=pulsar.test", "anonymousUserRole=root"))
	for headers, isServed := range map[string]bool{
		"User-Agent: curl/8|Host: pulsar:8080":                                       true,
		"User-Agent: node|Accept-Language: *|Sec-Fetch-Mode: cors|Host: pulsar:8080": true,
		"User-Agent: Mozilla/5.0 (Linux) PowerShell/7.4|Host: pulsar:8080":           true,
		browser + "Sec-Fetch-Site: none|Host: localhost:8080":                        true,
		browser + "Host: [::1]:8080":                                                 true,
		browser + "Host: PULSAR.test:8080|Origin: http://pulsar.test:8080":           true,

		browser + "Sec-Fetch-Site: cross-site|Host: localhost:8080":     false,
		browser + "Sec-Fetch-Site: same-site|Host: localhost:8080":      false,
		browser + "Origin: http://localhost:3000|Host: localhost:8080":  false,
		browser + "Origin: null|Host: localhost:8080":                   false,
		browser + "Referer: http://page.test/|Host: 127.0.0.1:8080":     false,
		browser + "Host: rebound.test:8080":                             false,
		browser + "Host: localhost.rebound.test:8080":                   false,
		"Origin: http://rebound.test:8080|Host: rebound.test:8080":      false,
		"User-Agent: curl/8|Accept-Language: *|Host: rebound.test:8080": false,
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(headers, "|") {
			name, value, _ := strings.Cut(line, ": ")
			header.Set(name, value)
		}
		for _, url := range []string{open + "/admin/v2/tenants", open + "/metrics", anonymous + "/admin/v2/tenants"} {
			if status, reason := (authtest.Request{Method: http.MethodGet, URL: url, Header: header}).Do(); status != map[bool]int{true: 200, false: 403}[isServed] {
				t.Errorf("%s with %s: %d %.80s", url, headers, status, reason)
			}
		}
		header.Set("Authorization", "Bearer "+authtest.Token("root"))
		if status, reason := (authtest.Request{Method: http.MethodGet, URL: anonymous + "/admin/v2/tenants", Header: header}).Do(); status != http.StatusOK {
			t.Errorf("a token with %s: %d %s", headers, status, reason)
		}
	}
}

func TestMetricsAndUnknownRoutesNeedCredentials(t *testing.T) {
	url := start(t, authtest.Settings("authenticateMetricsEndpoint=true"))
	for _, path := range []string{"/metrics", "/admin/v2/no-such-route", "/admin/v3/packages/function/public/default"} {
		if got, _ := asEachRole(http.MethodGet, url+path, ""); got != "401 in in in in in in" {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestMetricsNameOnlyTheTopicsThatTheRoleMayUse(t *testing.T) {
	url := start(t, authtest.Settings("authenticateMetricsEndpoint=true"))
	setUp(t, url)
	authtest.Request{
		Method: http.MethodPut,
		URL:    url + "/admin/v2/persistent/acme/app/orders/subscription/audit",
		Header: authtest.Bearer("root"),
	}.Do()
	for role, want := range map[string]bool{"stranger": false, "rival": false, "producer": true, "boss": true, "root": true} {
		status, text := authtest.Request{
			Method: http.MethodGet,
			URL:    url + "/metrics",
			Header: authtest.Bearer(role),
		}.Do()
		if status != http.StatusOK || strings.Contains(text, "acme/app") != want {
			t.Errorf("%s got %d:\n%s", role, status, text)
		}
	}
}
