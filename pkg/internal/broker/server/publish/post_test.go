package publish_test

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestTooManyMessagesAreRefusedBeforeTheyAreDecoded(t *testing.T) {
	text := []byte(`{"messages":[` + strings.Repeat("{},", 300_000) + `{}]}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := publish.ParsePost(text)
	runtime.ReadMemStats(&after)
	if api.StatusOf(err) != http.StatusRequestEntityTooLarge {
		t.Errorf("got %v", err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20*uint64(len(text)) {
		t.Errorf("it allocated %d bytes for a text of %d", allocated, len(text))
	}
}
