package client_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestAReplayAcknowledgesOnlyWhatHasAReceipt(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	lines := numbers(200)
	url := "--url=" + b.ServiceURL()
	run(t, url, "produce", "home", "-m", "first")
	feed(t, strings.NewReader(strings.Join(lines, "\n")), url, "produce", "dead", "--stdin", "-p",
		"REAL_TOPIC=home").wait(t, 0)
	run(t, url, "replay", "dead", "-s", "s", "-n", "50")
	b.FailPublishes(1)
	failed := start(t, url, "replay", "dead", "-s", "s").wait(t, 255)
	failed.wantLines(t, "0 messages successfully replayed")
	if !strings.HasPrefix(failed.stderr.String(), "150 messages stay") {
		t.Errorf("stderr %q", &failed.stderr)
	}
	run(t, url, "replay", "dead", "-s", "s")
	run(t, url, "read", "home", "--to-end", "--output", "raw").wantLines(t, append([]string{"first"}, lines...)...)
}

func TestACopyAndAReplayOutliveTheirHolder(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"copy": {"copy", "a", "b"}, "replay": {"replay", "a", "-s", "s", "--to", "b"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			lines := numbers(100)
			holder := embed(t, dir)
			run(t, "--embedded="+dir, "produce", "a", "-m", strings.Join(lines, ","))
			mover := start(t, append(args, "--embedded="+dir, "-r", "200")...)
			awaitStats(t, holder, "b", "producerName")
			leave(t, holder)
			mover.wait(t, 0)
			run(t, "--embedded="+dir, "read", "b", "--to-end", "--output", "raw").wantLines(t, lines...)
		})
	}
}

func TestWhatIsEncryptedStaysSoOnAnotherBroker(t *testing.T) {
	t.Parallel()
	key := must(rsa.GenerateKey(rand.Reader, 1024))
	flag := func(der []byte) string {
		return "-ekv=" + string(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: der}))
	}
	public := flag(x509.MarshalPKCS1PublicKey(&key.PublicKey))
	private := flag(x509.MarshalPKCS1PrivateKey(key))
	source := pulsartest.Start(t)
	target := pulsartest.Start(t)
	lines := numbers(1500)
	for _, b := range []*pulsartest.Broker{source, target} {
		web := rest.Client{
			BaseURL: b.AdminURL(),
			HTTP:    &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		}
		path := "/admin/v2/namespaces/public/default/encryptionRequired"
		must(web.Do(t.Context(), rest.Request{Method: http.MethodPost, Path: path, Body: true}))
	}
	from := "--url=" + source.ServiceURL()
	to := "--url=" + target.ServiceURL()
	feed(t,
		strings.NewReader(strings.Join(lines, "\n")), from, "produce", "t", "--stdin", "-ekn", "k", public).wait(t, 0)
	run(t, from, "copy", "t", "t", "--to-url", target.ServiceURL()).wantLines(t, "1500 messages successfully copied")
	run(t, to, "read", "t", "--to-end", "--output", "raw", private).wantLines(t, lines...)

	sealed := run(t, from, "read", "t", "--to-end", "--output", "json", "-ca", "CONSUME").stdout.String()
	feed(t, strings.NewReader(sealed), to, "produce", "piped", "--input", "json", "-ekn", "k", public).wait(t, 0)
	run(t, to, "read", "piped", "--to-end", "--output", "raw", private).wantLines(t, lines...)
	if c := start(
		t, from, "copy", "t", "u", "--grep", "1",
	).wait(t, 255); !strings.Contains(c.stderr.String(), "is encrypted") {
		t.Errorf("a search says %q", &c.stderr)
	}
}

func TestClientConfBoundsTheWaitForASilentServer(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	home := t.TempDir()
	defer leave(t, silent)
	address := silent.Addr().String()
	conf := filepath.Join(home, "client.conf")
	text := "webServiceUrl=http://" + address + "\nbrokerServiceUrl=pulsar://" + address + "\nconnectionTimeoutMs=200\nreadTimeoutMs=20\n"
	must(0, os.WriteFile(conf, []byte(text), 0o600))
	var stderr transcript
	process := cli.Process{Env: []string{"PULSAR_HOME=" + home, "PULSAR_CLIENT_CONF=" + conf}, Stderr: &stderr}
	process.Args = []string{"produce", "t", "-m", "x"}
	codes := []int{client.Run(t.Context(), process)}
	process.Args = []string{"tenants", "list"}
	codes = append(codes, admin.Run(t.Context(), process))
	said := stderr.String()
	if !slices.Equal(codes, []int{255, 1}) || !strings.Contains(said, "no answer within 200ms") ||
		!strings.Contains(said, "timeout awaiting") {
		t.Errorf("they end with %v: %s", codes, said)
	}
}
