package ws_test

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

const (
	patience = 20 * time.Second

	producerOf = "/ws/v2/producer/persistent/public/default/"
	consumerOf = "/ws/v2/consumer/persistent/public/default/"
	readerOf   = "/ws/v2/reader/persistent/public/default/"
	adminOf    = "/admin/v2/persistent/public/default/"
	postTo     = "/topics/persistent/public/default/"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC // The transcripts were recorded in it.
	m.Run()
}

// rig is a broker, and the header that its clients send.
type rig struct {
	*testing.T
	broker *broker.Broker
	header http.Header
}

func start(t *testing.T, settings map[string]string) rig {
	t.Helper()
	return startIn(t, t.TempDir(), settings)
}

func startIn(t *testing.T, dir string, settings map[string]string) rig {
	t.Helper()
	b := authtest.Must(broker.Start(t.Context(), broker.Config{Dir: dir, Settings: settings}))
	t.Cleanup(func() { authtest.Must(0, b.Close()) })
	return rig{T: t, broker: b}
}

func (r rig) as(role string) rig {
	r.header = authtest.Bearer(role)
	return r
}

func (r rig) request(method, path, body string) (status int, text string) {
	return authtest.Request{Method: method, URL: r.broker.AdminURL() + path, Body: body, Header: r.header}.Do()
}

func (r rig) do(method, path, body string) string {
	r.Helper()
	status, text := r.request(method, path, body)
	if status/100 != 2 {
		r.Fatalf("%s %s: %d %s", method, path, status, text)
	}
	return text
}

// lookUp returns what the JSON at a path has under the keys, which slashes separate.
func (r rig) lookUp(path, keys string) (value any) {
	_, text := r.request(http.MethodGet, path, "")
	_ = json.Unmarshal([]byte(text), &value) // A refusal has no keys.
	for key := range strings.SplitSeq(keys, "/") {
		members, _ := value.(map[string]any)
		items, _ := value.([]any)
		index, err := strconv.Atoi(key)
		value = members[key]
		if err == nil && index < len(items) {
			value = items[index]
		}
	}
	return value
}

func (r rig) await(path, keys, wanted string) {
	r.Helper()
	var want any
	authtest.Must(0, json.Unmarshal([]byte(wanted), &want))
	for deadline := time.Now().Add(patience); !reflect.DeepEqual(r.lookUp(path, keys), want); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("%s has %v under %s, want %s", path, r.lookUp(path, keys), keys, wanted)
		}
	}
}

type client struct {
	*testing.T
	conn *websocket.Conn
}

func (r rig) dial(path string) (client, int) {
	r.Helper()
	//nolint:bodyclose // Dial does.
	conn, response, err := websocket.Dial(
		r.Context(),
		r.broker.AdminURL()+path,
		&websocket.DialOptions{HTTPHeader: r.header},
	)
	if response == nil {
		r.Fatal(err)
	}
	if err == nil {
		conn.SetReadLimit(-1)
		r.Cleanup(func() { _ = conn.CloseNow() })
	}
	return client{r.T, conn}, response.StatusCode
}

func (r rig) open(path string) client {
	r.Helper()
	c, status := r.dial(path)
	if status != http.StatusSwitchingProtocols {
		r.Fatalf("%s: %d", path, status)
	}
	return c
}

func (c client) send(text string) {
	c.Helper()
	if err := c.conn.Write(c.Context(), websocket.MessageText, []byte(text)); err != nil {
		c.Fatal(err)
	}
}

func (c client) read() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, text, err := c.conn.Read(ctx)
	return text, err
}

func next[T any](c client) (value T) {
	c.Helper()
	text, err := c.read()
	if err != nil {
		c.Fatal(err)
	}
	authtest.Must(0, json.Unmarshal(text, &value))
	return value
}

func (c client) take(payload string) wsapi.ConsumerMessage {
	c.Helper()
	m := next[wsapi.ConsumerMessage](c)
	if string(m.Payload) != payload {
		c.Fatalf("got %.40q, want %.40q", m.Payload, payload)
	}
	return m
}

func (c client) ack(m wsapi.ConsumerMessage) { c.send(`{"messageId":"` + m.MessageID + `"}`) }

func (c client) nack(m wsapi.ConsumerMessage) {
	c.send(`{"type":"negativeAcknowledge","messageId":"` + m.MessageID + `"}`)
}

func withPayload(payload string) string {
	return `{"payload":` + string(authtest.Must(json.Marshal([]byte(payload)))) + "}"
}

// publish waits for the receipt.
func (c client) publish(payload string) wsapi.ID {
	c.Helper()
	c.send(withPayload(payload))
	receipt := next[wsapi.Receipt](c)
	if receipt.Result != wsapi.OK {
		c.Fatalf("%+v", receipt)
	}
	return authtest.Must(wsapi.ParseID(receipt.MessageID))
}

func (c client) wantClosed(code websocket.StatusCode, reason string) {
	c.Helper()
	if text, err := c.read(); websocket.CloseStatus(err) != code || !strings.Contains(err.Error(), reason) {
		c.Fatalf("got %.80s, %v; want %v with %q", text, err, code, reason)
	}
}
