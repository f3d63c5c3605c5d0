package pulsartest_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestDropConnectionsCutsWebSockets(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	open := func(role, rest string) *websocket.Conn {
		//nolint:bodyclose // The library closes it.
		conn, _, err := websocket.Dial(ctx, b.AdminURL()+"/ws/v2/"+role+"/persistent/public/default/t"+rest, nil)
		must(0, err)
		t.Cleanup(func() { _ = conn.CloseNow() })
		return conn
	}
	payload := func(conn *websocket.Conn) string {
		var message struct{ Payload []byte }
		_, text, err := conn.Read(ctx)
		must(0, err)
		must(0, json.Unmarshal(text, &message))
		return string(message.Payload)
	}
	consumer := open("consumer", "/s")
	reader := open("reader", "")
	producer := open("producer", "")
	must(0, producer.Write(ctx, websocket.MessageText, []byte(`{"payload":"b3Blbg=="}`)))
	conns := []*websocket.Conn{consumer, reader, producer}
	for _, conn := range conns {
		payload(conn)
	}
	b.DropConnections()
	if got := payload(open("consumer", "/s")); got != "open" {
		t.Errorf("the next exclusive consumer gets %q", got)
	}
	for _, conn := range conns {
		if _, _, err := conn.Read(ctx); err == nil || ctx.Err() != nil || websocket.CloseStatus(err) != -1 {
			t.Errorf("a read ends with %v, and not with a cut", err)
		}
	}
}
