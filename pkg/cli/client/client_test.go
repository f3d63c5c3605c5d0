package client_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// transcript is a stream that a test reads while a command writes it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(text)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type command struct {
	stdin          io.Reader
	stdout, stderr transcript
	code           int
	done           chan struct{}
}

func start(t *testing.T, args ...string) *command {
	t.Helper()
	c := new(command)
	c.launch(t, &c.stdout, args)
	return c
}

func (c *command) launch(t *testing.T, stdout io.Writer, args []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	env := []string{"PULSAR_HOME=" + t.TempDir()}
	c.done = make(chan struct{})
	t.Cleanup(func() { <-c.done })
	go func() {
		defer close(c.done)
		defer cancel()
		c.code = client.Run(ctx, cli.Process{Args: args, Env: env, Stdin: c.stdin, Stdout: stdout, Stderr: &c.stderr})
	}()
}

func (c *command) wait(t *testing.T, code int) *command {
	t.Helper()
	<-c.done
	if c.code != code {
		t.Fatalf("exit code %d, want %d\nstdout: %s\nstderr: %s", c.code, code, &c.stdout, &c.stderr)
	}
	return c
}

func run(t *testing.T, args ...string) *command {
	t.Helper()
	return start(t, args...).wait(t, 0)
}

func (c *command) contents() (all []string) {
	for _, match := range regexp.MustCompile(`content:(.*)`).FindAllStringSubmatch(c.stdout.String(), -1) {
		all = append(all, match[1])
	}
	return all
}

func (c *command) wantContents(t *testing.T, want ...string) {
	t.Helper()
	if got := c.contents(); !slices.Equal(got, want) {
		t.Fatalf("contents %q, want %q\nstderr: %s", got, want, &c.stderr)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sendBatch stores the payloads as one entry, with the sequence ids 10, 20 and so on.
func sendBatch(t *testing.T, url, topic string, payloads ...string) {
	t.Helper()
	library := must(pulsar.NewClient(pulsar.ClientOptions{URL: url, Logger: log.DefaultNopLogger()}))
	defer library.Close()
	producer := must(
		library.CreateProducer(
			pulsar.ProducerOptions{Topic: topic, BatchingMaxPublishDelay: time.Hour, CompressionType: pulsar.LZ4},
		),
	)
	for i, payload := range payloads {
		producer.SendAsync(
			t.Context(),
			&pulsar.ProducerMessage{Payload: []byte(payload), SequenceID: new(int64(10*i + 10))},
			nil,
		)
	}
	if err := producer.FlushWithCtx(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestAConnectionThatFailsEndsTheCommandAtOnce(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	private := embed(t, t.TempDir())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	closed := listener.Addr().String()
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	for url, cause := range map[string]string{
		"pulsar://" + closed:                                 "refused.*pulsar-daemon start standalone.*--embedded",
		"pulsar://" + closed + "," + closed:                  "refused",
		"http://" + closed:                                   "refused.*pulsar-daemon start standalone",
		"pulsar://" + untrusted.Listener.Addr().String():     "does not answer as a Pulsar broker",
		"pulsar+ssl://" + untrusted.Listener.Addr().String(): "certificate",
		untrusted.URL:                                        "certificate",
		private.ServiceURL:                                   "refused the connection: Failed to authenticate",
	} {
		began := time.Now()
		c := start(t, "--url", url, "produce", "t", "-m", "x").wait(t, 255)
		if !regexp.MustCompile(`\A.*`+cause+`.*\n\z`).MatchString(c.stderr.String()) ||
			time.Since(began) > 5*time.Second {
			t.Errorf("%s: after %v: %q, want one line with %q", url, time.Since(began), &c.stderr, cause)
		}
	}
}

// closingPipe takes one write.
type closingPipe struct{ isClosed bool }

func (p *closingPipe) Write(text []byte) (int, error) {
	if p.isClosed {
		return 0, syscall.EPIPE
	}
	p.isClosed = true
	return len(text), nil
}

func TestAMessageThatCannotBeWrittenIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	url := "--url=" + pulsartest.Start(t).ServiceURL()
	run(t, url, "produce", "t", "-m", "a,b,c")
	piped := new(command)
	piped.launch(t, new(closingPipe), []string{url, "consume", "t", "-s", "s", "-p", "Earliest", "-n", "0"})
	piped.wait(t, 141)
	if piped.stderr.String() != "" {
		t.Errorf("stderr %q, want none", &piped.stderr)
	}
	run(t, url, "consume", "t", "-s", "s", "-n", "2").wantContents(t, "b", "c")
}

func TestMetadataOfABatch(t *testing.T) {
	t.Parallel()
	url := pulsartest.Start(t).ServiceURL()
	sendBatch(t, url, "t", "a", "b")
	got := run(t, "--url", url, "read", "t", "-m", "earliest", "-n", "2", "-mp").stdout.String()
	if !regexp.MustCompile(`(?s)message-id:\d+:0:-1:0,.*sequence-id:10,.*message-id:\d+:0:-1:1,.*sequence-id:20,`).
		MatchString(got) {
		t.Errorf("wrong ids in %s", got)
	}
}

func TestEncryption(t *testing.T) {
	t.Parallel()
	dataURL := func(kind string, der []byte) string {
		return "data:application/x-pem-file;base64," + base64.StdEncoding.EncodeToString(
			pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}),
		)
	}
	key := must(rsa.GenerateKey(rand.Reader, 1024))
	public := dataURL("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(&key.PublicKey)))
	private := dataURL("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	url := "--url=" + pulsartest.Start(t).ServiceURL()
	run(t, url, "produce", "t", "-m", "hidden", "-ekn", "k", "-ekv", public)
	run(t, url, "produce", "t", "-m", "clear")
	consume := func(args ...string) *command {
		return run(t, append([]string{url, "consume", "t", "-p", "Earliest"}, args...)...)
	}

	for action, warning := range map[string]string{"FAIL": "stays unacknowledged", "DISCARD": "was discarded"} {
		c := consume("-s", action, "-ca", action)
		c.wantContents(t, "clear")
		if !strings.Contains(c.stderr.String(), warning) {
			t.Errorf("%s: stderr %q, want %q", action, &c.stderr, warning)
		}
	}
	run(t, url, "produce", "t", "-m", "next")
	consume("-s", "FAIL", "-ekv", private).wantContents(t, "hidden")
	consume("-s", "DISCARD", "-ekv", private).wantContents(t, "next")
	if got := consume("-s", "raw", "-ca", "CONSUME", "-mp").stdout.String(); strings.Contains(got, "hidden") ||
		!strings.Contains(got, "encryption-keys:, name:k") {
		t.Errorf("CONSUME printed %q, want cipher text and its key's name", got)
	}
	run(t, url, "produce", "empty", "-m", ",a", "-ekn", "k", "-ekv", public, "--compression", "zlib")
	run(t, url, "read", "empty", "--to-end", "-ekv", private).wantContents(t, "", "a")
	if c := start(
		t, url, "produce", "t", "-m", "x", "-ekn", "k", "-ekv", private,
	).wait(t, 255); strings.Contains(c.stderr.String(), "base64") {
		t.Errorf("the error quotes the key: %s", &c.stderr)
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	host := server.Listener.Addr().String()
	for _, args := range [][]string{
		{"--url", "pulsr://ann:secret@" + host},
		{"--url", "pulsar://ann:secret@" + host + ":1"},
		{"--url", "https://ann:secret@" + host},
		{"--embedded", "-ekn", "k", "-ekv", "secret+in+base64"},
	} {
		c := start(t, append([]string{"produce", "t", "-m", "x"}, args...)...)
		<-c.done
		if got := c.stderr.String(); c.code == 0 || strings.Contains(got, "secret") {
			t.Errorf("%v ended with %d: %s", args, c.code, got)
		}
	}
}

func TestPerfRefusesWebSockets(t *testing.T) {
	url := "--url=" + strings.Replace(pulsartest.Start(t).AdminURL(), "http", "ws", 1)
	for _, verb := range []string{"produce", "consume"} {
		if got := start(t, url, "perf", verb, "t", "-m", "1").wait(t, 255).
			stderr.String(); !strings.Contains(
			got,
			"does not work with a ws:// URL",
		) {
			t.Errorf("perf %s said %q", verb, got)
		}
	}
}
