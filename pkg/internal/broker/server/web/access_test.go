package web_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/web"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// recording is what a secured Apache Pulsar answered to each role on each route.
const recording = "../../../../../compat/compare/scenarios/security-routes.txt"

func start(t *testing.T, values map[string]string) string {
	t.Helper()
	b := authtest.Must(broker.Start(t.Context(), broker.Config{Settings: values}))
	t.Cleanup(func() { authtest.Must(0, b.Close()) })
	return b.AdminURL()
}

// asEachRole does what the scenario's function "roles" does.
func asEachRole(method, url, body string) (statuses, reason string) {
	var all []string
	for _, role := range []string{"", "stranger", "rival", "producer", "consumer", "boss", "root"} {
		status, text := authtest.Request{Method: method, URL: url, Body: body, Header: authtest.Bearer(role)}.Do()
		if status != 0 && status != http.StatusUnauthorized && status != http.StatusForbidden {
			all = append(all, "in")
		} else if all = append(all, fmt.Sprint(status)); role != "" {
			reason = text
		}
	}
	return strings.Join(all, " "), reason
}

// family is what a route has in common with its forms in the first version of the API, and for non-persistent topics.
func family(pattern string) string {
	for _, same := range [][2]string{
		{"/admin/v2/", "/admin/"}, {"/admin/properties", "/admin/tenants"}, {"/destination/", "/topic/"}, {"/non-persistent/", "/persistent/"},
		{"{tenant}/{cluster}/{namespace}", "{tenant}/{namespace}"},
	} {
		pattern = strings.Replace(pattern, same[0], same[1], 1)
	}
	return pattern
}

func TestEveryRouteAnswersEachRoleAsApachePulsarDoes(t *testing.T) {
	e := authtest.Must(
		engine.Open(
			t.TempDir(),
			engine.Options{Settings: settings.Default(), Logger: slog.New(slog.DiscardHandler), Now: time.Now},
		),
	)
	patterns, find := web.Routes(e)
	authtest.Must(0, e.Close())
	url := start(t, authtest.Settings())
	deliberate := map[string]string{
		"destinations":                "401 403 403 403 403 in in",
		"g?tenant=acme":               "401 401 401 401 401 in in",
		"getMessageIdByIndex?index=0": "401 401 401 401 in in in",
	}

	// What a family's first step answered is expected of the whole family. The bodies are those that name a tenant.
	expected := map[string]string{}
	bodies := map[string]string{}
	steps := regexp.MustCompile(`(?m)^\$ roles (\w+) (\S+)(?: '(.*)')?\r?\n(~.*\n)?\| (.*?)\r?\n(?:\| (.*?)\r?\n)?`)
	for _, step := range steps.FindAllStringSubmatch(string(authtest.Must(os.ReadFile(recording))), -1) {
		method := step[1]
		path := step[2]
		body := step[3]
		want := step[5]
		wantReason := step[6]
		got, reason := asEachRole(method, url+path, body)
		if step[4] != "" {
			want = deliberate[path[strings.LastIndex(path, "/")+1:]]
			wantReason = reason
		}
		reason = regexp.MustCompile(`localhost:\d+`).ReplaceAllString(reason, "localhost:8080")
		if got != want || reason != wantReason {
			t.Errorf("%s %s:\n got %s: %s\nwant %s: %s", method, path, got, reason, want, wantReason)
		}
		path, _, _ = strings.Cut(path, "?")
		key := family(find(method, path))
		expected[key] = cmp.Or(expected[key], want)
		if strings.HasSuffix(path, "PermissionsOnTopics") {
			bodies[key] = body
		}
	}
	// The recording has this one only in a namespace without grants,
	// and the next only for a tenant that is not there yet.
	expected["GET /admin/namespaces/{tenant}/{namespace}/destinations"] = "401 403 403 in in in in"
	expected["PUT /admin/tenants/{tenant}"] = "401 401 401 401 401 in in"
	// Apache Pulsar removes this by setting none.
	expected["DELETE /admin/namespaces/{tenant}/{namespace}/deduplicationSnapshotInterval"] = "401 403 403 403 403 in in"
	// Pulsar 5.0 adds this policy to topics. It is guarded as their other policies are.
	for _, method := range []string{"GET", "POST", "DELETE"} {
		const topic = "/admin/v2/persistent/acme/app/t/"
		like := expected[family(find(method, topic+"messageTTL"))]
		expected[family(find(method, topic+"subscriptionExpirationTime"))] = like
	}

	url = start(t, authtest.Settings())
	setUp(t, url)
	for _, pattern := range patterns {
		want, isRecorded := expected[family(pattern)]
		if !isRecorded {
			want = "401 401 401 401 401 401 in" // A route that Apache Pulsar lacks is for super users, unless this test says otherwise.
		}
		method, path, _ := strings.Cut(pattern, " ")
		if got, reason := asEachRole(method, url+fill(path), bodies[family(pattern)]); got != want {
			t.Errorf("%s:\n got %s: %s\nwant %s", pattern, got, reason, want)
		}
		if method == http.MethodDelete && strings.HasSuffix(path, "{namespace}") {
			setUp(t, url)
		}
	}
}

// setUp gives the roles their rights in acme/app, in both its forms. What is there already stays.
func setUp(t *testing.T, url string) {
	t.Helper()
	do := func(method, path, body string) {
		status, reason := authtest.Request{
			Method: method,
			URL:    url + path,
			Body:   body,
			Header: authtest.Bearer("root"),
		}.Do()
		if status != http.StatusNoContent && status != http.StatusConflict {
			t.Fatalf("%s %s: %d %s", method, path, status, reason)
		}
	}
	do(http.MethodPut, "/admin/v2/tenants/acme", `{"adminRoles":["boss"],"allowedClusters":["standalone"]}`)
	do(http.MethodPut, "/admin/v2/tenants/other", `{"adminRoles":["rival"],"allowedClusters":["standalone"]}`)
	for _, ns := range []string{"/admin/v2/namespaces/acme/app", "/admin/namespaces/acme/standalone/app"} {
		do(http.MethodPut, ns, "")
		do(http.MethodPost, ns+"/permissions/producer", `["produce"]`)
		do(http.MethodPost, ns+"/permissions/consumer", `["consume"]`)
	}
}

func fill(path string) string {
	path = strings.NewReplacer("{tenant}/{cluster}", "acme/standalone", "{tenant}", "acme", "{namespace}", "app").
		Replace(path)
	return regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x") + "?tenant=acme"
}
