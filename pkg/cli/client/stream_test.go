package client_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func feed(t *testing.T, stdin io.Reader, args ...string) *command {
	t.Helper()
	c := &command{stdin: stdin}
	c.launch(t, &c.stdout, args)
	return c
}

func (c *command) wantLines(t *testing.T, want ...string) {
	t.Helper()
	if got := c.stdout.String(); got != strings.Join(append(want, ""), "\n") {
		t.Fatalf("stdout %q, want the lines %q\nstderr: %s", got, want, &c.stderr)
	}
}

func TestLinesAreTheSameHoweverStdinIsCutUp(t *testing.T) {
	t.Parallel()
	url := "--url=" + pulsartest.Start(t).ServiceURL()
	long := strings.Repeat("x", 200_000)
	feed(
		t,
		iotest.OneByteReader(strings.NewReader("\uFEFFa\r\n\r\n"+long+"\r\n\uFEFFb\rc")),
		url,
		"produce",
		"t",
		"--stdin",
	).wait(t, 0)
	run(t, url, "read", "t", "--to-end", "--output", "raw").wantLines(t, "a", "", long, "\uFEFFb\rc")
}

func TestALineThatAFailedReadCutsShortIsNotSent(t *testing.T) {
	t.Parallel()
	url := "--url=" + pulsartest.Start(t).ServiceURL()
	c := feed(
		t,
		io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(errors.New("bad disk"))),
		url,
		"produce",
		"t",
		"--stdin",
	).wait(t, 255)
	if want := "line 2: bad disk; the input was stored up to line 1, and nothing after it\n"; c.stderr.String() != want {
		t.Errorf("stderr %q, want %q", &c.stderr, want)
	}
	run(t, url, "read", "t", "--to-end", "--output", "raw").wantLines(t, "a")
}

type zeros struct{}

func (zeros) Read(data []byte) (int, error) {
	clear(data)
	return len(data), nil
}

func TestAnInputWithoutLineEndsIsNotReadForEver(t *testing.T) {
	t.Parallel()
	c := feed(t, zeros{}, "--url="+pulsartest.Start(t).ServiceURL(), "produce", "t", "--stdin").wait(t, 255)
	if !strings.HasPrefix(c.stderr.String(), "line 1: the message is larger") {
		t.Errorf("stderr %q", &c.stderr)
	}
}

func TestAFailedSendEndsAStreamWhoseStdinIsSilent(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	b.FailPublishes(1)
	stdin, typed := io.Pipe()
	defer leave(t, typed)
	c := feed(t, stdin, "--url="+b.ServiceURL(), "produce", "t", "--stdin")
	must(io.WriteString(typed, "a\n"))
	c.wait(t, 255)
	if !strings.Contains(c.stderr.String(), "publish fail; line 1 may or may not be stored") {
		t.Errorf("stderr %q", &c.stderr)
	}
}

func TestAStreamOutlivesItsHolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lines := numbers(3000)
	holder := embed(t, dir)
	stdin, typed := io.Pipe()
	producer := feed(t, stdin, "--embedded="+dir, "produce", "t", "--stdin")
	must(io.WriteString(typed, strings.Join(lines[:2000], "\n")))
	leave(t, holder)
	must(io.WriteString(typed, "\n"+strings.Join(lines[2000:], "\n")))
	leave(t, typed)
	producer.wait(t, 0).wantLines(t, "3000 messages successfully produced")
	run(t, "--embedded="+dir, "read", "t", "--to-end", "--output", "raw").wantLines(t, lines...)
}

func TestTheEndStaysWhereItWasWhenTheHolderLeaves(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lines := numbers(40)
	holder := embed(t, dir)
	run(t, "--embedded="+dir, "produce", "t", "-m", strings.Join(lines, ","))
	reader := start(t, "--embedded="+dir, "read", "t", "--last", "30", "--output", "raw", "-r", "50")
	eventually(t, "a message", func() bool { return reader.stdout.String() != "" })
	run(t, "--embedded="+dir, "produce", "t", "-m", "late")
	leave(t, holder)
	reader.wait(t, 0).wantLines(t, lines[10:]...)
}

func TestTheEndIsFoundWhenTheLastEntryNeverBecomesAMessage(t *testing.T) {
	t.Parallel()
	url := pulsartest.Start(t).ServiceURL()
	run(t, "--url", url, "produce", "acknowledged", "-m", "a,b")
	library := must(pulsar.NewClient(pulsar.ClientOptions{URL: url, Logger: log.DefaultNopLogger()}))
	consumer := must(library.Subscribe(pulsar.ConsumerOptions{
		Topic:                       "acknowledged",
		SubscriptionName:            "s",
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
		AckWithResponse:             true,
	}))
	must(consumer.Receive(t.Context()))
	must(0, consumer.Ack(must(consumer.Receive(t.Context()))))
	library.Close()
	run(t, "--url", url, "consume", "acknowledged", "-s", "s", "--to-end", "--output", "raw").wantLines(t, "a")

	key := pem.EncodeToMemory(
		&pem.Block{
			Type:  "RSA PUBLIC KEY",
			Bytes: x509.MarshalPKCS1PublicKey(&must(rsa.GenerateKey(rand.Reader, 1024)).PublicKey),
		},
	)
	run(t, "--url", url, "produce", "sealed", "-m", "clear")
	run(t, "--url", url, "produce", "sealed", "-m", "hidden", "-ekn", "k", "-ekv="+string(bytes.TrimSpace(key)))
	for action, warning := range map[string]string{"FAIL": "are left out", "DISCARD": "was discarded"} {
		c := run(t, "--url", url, "read", "sealed", "--to-end", "--output", "raw", "-ca", action)
		c.wantLines(t, "clear")
		if !strings.Contains(c.stderr.String(), warning) {
			t.Errorf("%s: stderr %q, want %q", action, &c.stderr, warning)
		}
	}
	run(t, "--url", url, "consume", "sealed", "-s", "s", "-p", "Earliest", "--to-end", "--output",
		"raw").wantLines(t, "clear")
}

func TestABrokerThatIsGoneIsNotAnIdleTopic(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	run(t, "--url", b.ServiceURL(), "produce", "t", "-m", "a")
	reader := start(t,
		"--url", b.ServiceURL(), "read", "t", "-m", "earliest", "--idle-timeout", "3s", "--output", "raw")
	eventually(t, "a message", func() bool { return reader.stdout.String() != "" })
	leave(t, b)
	reader.wait(t, 255)
	if !strings.Contains(reader.stderr.String(), "no broker answers") {
		t.Errorf("stderr %q", &reader.stderr)
	}
}
