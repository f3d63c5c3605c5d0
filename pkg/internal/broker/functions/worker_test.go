//go:build unix

package functions_test

// These tests drive a whole broker through its routes. A shell script stands in for a function's program, and where
// a function must answer, the test does that itself. testdata/daemon/functions*.txtar has the commands' side.

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	root = "/admin/v3/functions/public/default"
	// program prints its arguments, and waits to be stopped.
	program = "#!/bin/sh\necho \"$2\"\nexec sleep 600"
)

type rig struct {
	*broker.Broker
	t   *testing.T
	dir string
}

func start(t *testing.T, dir string, settings map[string]string) rig {
	t.Helper()
	b := authtest.Must(broker.Start(t.Context(), broker.Config{Dir: dir, Settings: settings}))
	t.Cleanup(func() { authtest.Must(0, b.Close()) })
	return rig{Broker: b, t: t, dir: dir}
}

func open() map[string]string { return map[string]string{"functionsWorkerEnabled": "true"} }

// caller is a client with some headers.
type caller struct {
	rig
	header http.Header
}

func (r rig) anyone() caller { return caller{rig: r} }

func (r rig) as(role string) caller { return caller{rig: r, header: authtest.Bearer(role)} }

func (r rig) with(header, value string) caller {
	return caller{rig: r, header: http.Header{header: {value}}}
}

// do returns the body, or the status and the reason of a refusal.
func (c caller) do(route string, body any) string {
	method, path, _ := strings.Cut(route, " ")
	client := rest.Client{
		BaseURL: c.AdminURL(),
		HTTP:    &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
	client.Authenticate = func(request *http.Request) error {
		for name, values := range c.header {
			request.Header[name] = values
		}
		return nil
	}
	response, err := client.Do(c.t.Context(), rest.Request{Method: method, Path: path, Body: body})
	if err != nil {
		return fmt.Sprint(api.StatusOf(err), " ", err)
	}
	return string(response.Body)
}

// want takes a regular expression for the start of the answer.
func (c caller) want(pattern, route string, body any) {
	c.t.Helper()
	if got := c.do(route, body); !regexp.MustCompile(`(?s)\A` + pattern).MatchString(got) {
		c.t.Errorf("%s:\n got %s\nwant %s", route, got, pattern)
	}
}

const done = `\z`

func upload(config string) rest.Form {
	return rest.Form{
		{Name: "functionConfig", Value: json.RawMessage(config)},
		{Name: "data", Value: rest.Content{Name: "program", Data: []byte(program)}},
	}
}

func plain() rest.Form { return upload(`{"go":"program","inputs":["in"]}`) }

func (c caller) await(pattern, route string) []string {
	c.t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); <-ticker.C {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(c.do(route, nil)); match != nil {
			return match
		}
	}
	c.t.Fatalf("%s is still %s", route, c.do(route, nil))
	return nil
}

func TestWhoMayUploadCode(t *testing.T) {
	const refused = "403 .*functionsWorkerEnabled=true"
	r := start(t, t.TempDir(), nil)
	endpoint, _ := datadir.ReadEndpoint(r.dir)
	r.anyone().want(refused, "POST "+root+"/f", plain())
	r.with(function.OwnerHeader, "a guess").want(refused, "POST "+root+"/f", plain())
	r.anyone().want(`\["public/default"\]`, "GET /admin/v2/namespaces/public", nil)
	r.with(function.OwnerHeader, endpoint.Token).want(done, "POST "+root+"/f", plain())
	r.anyone().want(refused, "PUT "+root+"/f", upload(`{"className":"other"}`)[:1])
	r.anyone().want(`\["public/default","public/functions"\]`, "GET /admin/v2/namespaces/public", nil)

	r = start(t, t.TempDir(), authtest.Settings("authorizationEnabled=false"))
	r.as("stranger").want(refused, "POST "+root+"/f", plain())

	r = start(t, t.TempDir(), open())
	r.with("Origin", "https://elsewhere.example").want("403 .*web pages", "POST "+root+"/f", plain())
	r.anyone().want(done, "POST "+root+"/f", plain())
}

func secured(t *testing.T) rig {
	t.Helper()
	r := start(t, t.TempDir(), authtest.Settings("functionsWorkerEnabled=true"))
	super := r.as("root")
	super.want(
		done,
		"PUT /admin/v2/tenants/acme",
		api.Tenant{AdminRoles: []string{"boss"}, AllowedClusters: []string{"standalone"}},
	)
	for _, ns := range []string{"app", "named", "other"} {
		super.want(done, "PUT /admin/v2/namespaces/acme/"+ns, nil)
		super.want(done, "PUT /admin/v2/persistent/acme/"+ns+"/t", nil)
	}
	super.want(done, "POST /admin/v2/namespaces/acme/app/permissions/dev", []string{"functions"})
	super.want(done, "POST /admin/v2/namespaces/acme/app/permissions/user", []string{"produce", "consume"})
	super.want(done, "POST /admin/v2/namespaces/acme/other/permissions/rival", []string{"functions"})
	return r
}

const app = "/admin/v3/functions/acme/app"

func TestEveryRouteNeedsTheActionFunctions(t *testing.T) {
	r := secured(t)
	routes := "GET,POST /f,PUT /f,GET /f,DELETE /f,GET /f/download,POST /f/trigger,GET /f/state/k,POST /f/state/k,GET /f/0/log," +
		"GET /f/status,GET /f/stats,POST /f/start,POST /f/stop,POST /f/restart,GET /f/0/status,POST /f/0/stop"
	for route := range strings.SplitSeq(routes, ",") {
		method, path, _ := strings.Cut(route, " ")
		for role, isLetIn := range map[string]bool{"": false, "user": false, "rival": false, "dev": true, "boss": true} {
			if got := r.as(role).do(method+" "+app+path, nil); strings.HasPrefix(got, "401") == isLetIn {
				t.Errorf("%s as %q: %s", route, role, got)
			}
		}
	}
	r.as("boss").want("401", "GET /admin/v2/worker/assignments", nil)
}

// instanceOf deploys a function, and returns a client with the token that its instance was given.
func (c caller) instanceOf(name string) caller {
	c.t.Helper()
	c.want(done, "POST "+app+"/"+name, upload(`{"go":"program","inputs":["acme/named/t"],"subName":"`+name+`"}`))
	file := c.await(`"clientAuthenticationParameters":"file://(.*?)"`, "GET "+app+"/"+name+"/0/log")[1]
	return c.with("Authorization", "Bearer "+string(authtest.Must(os.ReadFile(file))))
}

func TestEvenASuperUsersFunctionOnlyProducesAndConsumesNearItself(t *testing.T) {
	r := secured(t)
	instance := r.as("root").instanceOf("f")
	instance.want(`\[\]`, "GET /admin/v2/persistent/acme/app/t/subscriptions", nil)
	instance.want(`\["f"\]`, "GET /admin/v2/persistent/acme/named/t/subscriptions", nil)
	for _, route := range []string{
		"GET /admin/v2/persistent/acme/other/t/subscriptions", "DELETE /admin/v2/persistent/acme/app/t",
		"GET /admin/v2/tenants", "GET " + app, "POST " + app + "/g", "GET " + api.BackupPath,
	} {
		instance.want("403 The function acme/app/f may only produce and consume", route, nil)
	}
	r.as("root").want(done, "DELETE "+app+"/f", nil)
	instance.want("401", "GET /admin/v2/persistent/acme/app/t/subscriptions", nil)
}

func TestAFunctionGivesItsOwnerNoNewRights(t *testing.T) {
	r := secured(t)
	const subscriptions = "GET /admin/v2/persistent/acme/named/t/subscriptions"
	r.as("root").want(done, "PUT /admin/v2/persistent/acme/named/t/subscription/theirs", nil)
	dev := r.as("dev")
	instance := dev.instanceOf("theirs")
	dev.instanceOf("new")
	instance.want("401", subscriptions, nil)
	dev.want("401", "POST "+app+"/new/trigger", rest.Form{{Name: "data", Value: "x"}})
	r.as("root").want(done, "POST /admin/v2/namespaces/acme/named/permissions/dev", []string{"consume"})
	instance.want(`\["theirs"\]`, subscriptions, nil)
	r.as("root").want(done, "DELETE /admin/v2/namespaces/acme/named/permissions/dev", nil)
	dev.want(done, "DELETE "+app+"/theirs", nil)
	r.as("root").want(`\["theirs"\]`, subscriptions, nil)
}

func TestTriggerPicksItsOwnResultFromAnyPartition(t *testing.T) {
	r := start(t, t.TempDir(), open())
	c := r.anyone()
	c.want(done, "PUT /admin/v2/persistent/public/default/out/partitions", 3)
	c.want(
		done,
		"POST "+root+"/f",
		upload(`{"py":"f.py","className":"f","inputs":["in"],"output":"out","subName":"s"}`),
	)
	c.want(done, "POST "+root+"/f/stop", nil)
	client := authtest.Must(pulsar.NewClient(pulsar.ClientOptions{URL: r.ServiceURL(), Logger: log.DefaultNopLogger()}))
	defer client.Close()
	inputs := authtest.Must(client.Subscribe(pulsar.ConsumerOptions{Topic: "in", SubscriptionName: "s"}))
	results := authtest.Must(client.CreateProducer(pulsar.ProducerOptions{Topic: "out", CompressionType: pulsar.LZ4}))
	var answering sync.WaitGroup
	answering.Go(func() {
		input := authtest.Must(inputs.Receive(t.Context()))
		send := func(text string, id pulsar.MessageID) {
			properties := map[string]string{"__pfn_input_msg_id__": base64.URLEncoding.EncodeToString(id.Serialize())}
			message := &pulsar.ProducerMessage{Payload: []byte(text), Properties: properties, Key: "k"}
			results.SendAsync(t.Context(), message, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
		}
		for range 100 {
			send("another's", pulsar.NewMessageID(input.ID().LedgerID(), input.ID().EntryID()+1, -1, -1))
		}
		authtest.Must(0, results.FlushWithCtx(t.Context()))
		send(string(input.Payload())+"!", input.ID())
	})
	file := rest.Form{{Name: "dataStream", Value: rest.Content{Name: "file", Data: []byte("hi")}}}
	c.want(`hi!\z`, "POST "+root+"/f/trigger", file)
	answering.Wait()
	c.want(`\[\]`, "GET /admin/v2/persistent/public/default/out/subscriptions", nil)
}

func TestAFunctionOutlastsARestartAndItsDeletionLeavesNothing(t *testing.T) {
	r := start(t, t.TempDir(), open())
	c := r.anyone()
	c.want(done, "PUT /admin/v2/persistent/public/default/p-1/partitions", 2)
	c.want(done, "POST "+root+"/f", upload(`{"go":"program","topicsPattern":"p-.*","parallelism":2}`))
	c.want(`\["public/default/f"\]`, "GET /admin/v2/persistent/public/default/p-1/subscriptions", nil)
	c.want(done, "POST "+root+"/f/1/stop", nil)
	c.want("400 Operation not permitted", "POST "+root+"/f/1/stop", nil)
	for _, value := range []string{"old", "new"} {
		state := rest.Form{{Name: "state", Value: function.State{Key: "a/b", Text: &value}}}
		c.want(done, "POST "+root+"/f/state/a%2Fb", state)
	}
	authtest.Must(0, r.Close())

	c = start(t, r.dir, open()).anyone()
	c.want(`{"key":"a/b","stringValue":"new","version":1}`, "GET "+root+"/f/state/a%2Fb", nil)
	c.want(regexp.QuoteMeta(program)+done, "GET "+root+"/f/download", nil)
	c.want("400 Operation not permitted", "POST "+root+"/f/0/start", nil)
	c.want(done, "POST "+root+"/f/1/start", nil)
	c.await(`"instanceID":1`, "GET "+root+"/f/1/log")
	c.want(done, "DELETE "+root+"/f", nil)
	c.want(`\[\]`, "GET /admin/v2/persistent/public/default/p-1/subscriptions", nil)
	if left := authtest.Must(os.ReadDir(r.dir + "/functions")); len(left) > 0 {
		t.Error(left)
	}
	c.want(done, "POST "+root+"/f", plain())
	c.want("404 key 'a/b' doesn't exist.", "GET "+root+"/f/state/a%2Fb", nil)
}

func TestOfSeveralCreationsOneWins(t *testing.T) {
	c := start(t, t.TempDir(), open()).anyone()
	answers := make(chan string, 8)
	for range cap(answers) {
		go func() { answers <- c.do("POST "+root+"/f", plain()) }()
	}
	counts := map[string]int{}
	for range cap(answers) {
		counts[<-answers]++
	}
	if counts[""] != 1 || counts["400 Function f already exists"] != 7 {
		t.Error(counts)
	}
}

func TestWhatTheWorkerCannotDoIsRefusedWithTheReason(t *testing.T) {
	c := start(t, t.TempDir(), open()).anyone()
	c.want("400 Tenant does not exist", "POST /admin/v3/functions/none/default/f", plain())
	c.want("400 Namespace does not exist", "POST /admin/v3/functions/public/none/f", plain())
	c.want("400 .* cannot be part of a function's name", "POST "+root+"/..%2F..%2Fx", plain())
	c.want("400 Function Package is not provided", "POST "+root+"/f", plain()[:1])
	c.want("400 Function config is not provided", "POST "+root+"/f", plain()[1:])
	c.want("415", "POST "+root+"/f", "not a form")
	c.want("400 .*fetches no code",
		"POST "+root+"/f", append(plain()[:1], rest.Part{Name: "url", Value: "function://a/b/c@1"}))
	c.want("400 .*no built-in", "POST "+root+"/f", upload(`{"jar":"builtin://x","inputs":["in"]}`)[:1])
	c.want("400 A Java function needs", "POST "+root+"/f", upload(`{"jar":"f.jar","inputs":["in"]}`))
	c.want("400 .*at most 128 instances",
		"POST "+root+"/f", upload(`{"go":"f","inputs":["in"],"parallelism":2000000000}`))
	c.want("405 .*no sources or sinks", "POST /admin/v3/sink/public/default/s", plain())
	c.want("405 .*no packages", "POST /admin/v3/functions/upload", plain())
	c.want(`\[\]`, "GET "+root, nil)

	c.want(done, "POST "+root+"/f", plain())
	c.want("400 Update contains no change", "PUT "+root+"/f", plain()[:1])
	c.want("400 Function f doesn't have instance with id 1", "GET "+root+"/f/1/log", nil)
	c.want("400 Function g doesn't exist", "PUT "+root+"/g", plain())
}
