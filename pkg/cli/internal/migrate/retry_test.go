package migrate

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// unloading answers one request about a topic as Apache Pulsar does while the topic has no owner.
type unloading struct {
	http.RoundTripper
	untilRefusal *atomic.Int32
}

func (u unloading) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.Contains(r.URL.Path, "/persistent/public/default/t/") || u.untilRefusal.Add(-1) != 0 {
		return u.RoundTripper.RoundTrip(r)
	}
	const body = `{"reason":"Can't find owner for topic persistent://public/default/t"}`
	return &http.Response{
		StatusCode: http.StatusPreconditionFailed,
		Body:       io.NopCloser(strings.NewReader(body)),
		Request:    r,
	}, nil
}

func TestATopicMayBeBetweenOwnersAtAnyStage(t *testing.T) {
	t.Parallel()
	source := startSite(t)
	source.subscribe("s").Close()
	source.send(plain(), numbered(0, 3)...)
	for at, isPastTheEnd := int32(1), false; !isPastTheEnd; at += 3 { // Most are the reads of one plan.
		var untilRefusal atomic.Int32
		untilRefusal.Store(at)
		target := startSite(t)
		from := source.broker()
		to := target.broker()
		for _, b := range []Broker{from, to} {
			b.Admin.HTTP.Transport = unloading{b.Admin.HTTP.Transport, &untilRefusal}
		}
		if _, err := try(t.Context(), from, to); err != nil {
			t.Fatalf("with request %d refused: %v", at, err)
		}
		target.wantSameAs(source, 3)
		isPastTheEnd = untilRefusal.Load() > 0
		if isPastTheEnd && at == 1 {
			t.Error("no request was refused")
		}
	}
}
