package apache

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
)

func TestEndpointsComeFromTheServicesSettings(t *testing.T) {
	for _, c := range []struct {
		service, settings string
		want              []string
	}{
		{"broker", "", []string{"localhost:8080"}},
		{"broker", "\uFEFFbindAddress = 0.0.0.0\r\nwebServicePort=\r\nwebServicePortTls=8443\r\nbrokerServicePortTls=6651\r\n", []string{"localhost:8443", "localhost:6651"}},
		{"broker", "bindAddress=::1\nwebServicePort=0\nbrokerServicePort=1\nbrokerServicePort=6660", []string{"[::1]:6660"}},
		{"bookie", "advertisedAddress=bookie.example\nbookiePort=3182", []string{"localhost:3182"}},
		{"bookie", "advertisedAddress=127.0.0.2\nlisteningInterface=lo", []string{"127.0.0.2:3181"}},
		{"configuration-store", "", []string{"localhost:2184"}},
		{"functions-worker", "workerPort: 7000 # plain\nworkerPortTls: 7001\ntlsEnabled: false\nnested: {a: 1}", []string{"localhost:7000"}},
		{"functions-worker", "workerPort: null\nworkerPortTls: 7001\ntlsEnabled: true", []string{"localhost:7001"}},
		{"autorecovery", "bookiePort=3181", nil},
	} {
		s, _ := ServiceNamed(c.service)
		path := filepath.Join(t.TempDir(), "settings")
		if err := os.WriteFile(path, []byte(c.settings), 0o600); err != nil {
			t.Fatal(err)
		}
		endpoints, err := (&Installation{Env: []string{s.confVariable + "=" + path}}).Endpoints(s, nil)
		var got []string
		for _, endpoint := range endpoints {
			got = append(got, endpoint.Address)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s with %q listens at %v (%v), want %v", c.service, c.settings, got, err, c.want)
		}
	}
}

func TestAnOpenPortIsNotYetAnAnswer(t *testing.T) {
	var status atomic.Int32
	server := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }),
	)
	defer server.Close()
	endpoint := Endpoint{server.Listener.Addr().String(), askHTTP("/")}
	for code, isUsable := range map[int32]bool{http.StatusServiceUnavailable: false, http.StatusUnauthorized: true, http.StatusOK: true} {
		status.Store(code)
		if err := endpoint.Probe(t.Context()); (err == nil) != isUsable || !endpoint.IsTaken(t.Context()) {
			t.Errorf("with status %d, the probe says %v", code, err)
		}
	}
}
