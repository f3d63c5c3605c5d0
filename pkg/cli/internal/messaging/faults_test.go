package messaging_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// cutter passes connections on to a broker, and cuts each after it has passed some bytes in either direction.
type cutter struct {
	listener net.Listener
	workers  sync.WaitGroup
}

func (c *cutter) serve(broker string, bytes int64) {
	for inner, err := c.listener.Accept(); err == nil; inner, err = c.listener.Accept() {
		outer := must(net.Dial("tcp", broker))
		for _, ends := range [][2]net.Conn{{inner, outer}, {outer, inner}} {
			c.workers.Go(func() {
				_, _ = io.CopyN(ends[0], ends[1], bytes) // However it ends, both are closed.
				_ = errors.Join(inner.Close(), outer.Close())
			})
		}
	}
}

func TestConnectionsThatKeepBreakingLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	c := &cutter{listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() {
		_ = c.listener.Close()
		c.workers.Wait()
	})
	b := pulsartest.Start(t,
		pulsartest.WithSetting("brokerDeduplicationEnabled", "true"), pulsartest.WithSetting("maxMessageSize", "4000"))
	lookups := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// The client reports a failure.
		_, _ = fmt.Fprintf(w, `{"partitions":0,"brokerUrl":"pulsar://%s"}`, c.listener.Addr())
	}))
	t.Cleanup(lookups.Close)
	c.workers.Go(func() { c.serve(strings.TrimPrefix(b.ServiceURL(), "pulsar://"), 40_000) })
	k := kitAt(t, b.ServiceURL(), b.AdminURL())
	k.keep()
	config := messaging.Config{URL: lookups.URL, MaxPendingBytes: 10_000}
	var want []string
	for i := range 3000 {
		want = append(want, strconv.Itoa(i)+strings.Repeat("x", 10_000*(i%500/499)))
	}
	options := oneBatch()
	options.Chunking = true
	k.send(k.clientWith(config), options, texts(want...))
	from := toEnd(reader())
	from.QueueSize = 50
	k.wantPayloads(k.receive(k.clientWith(config), from, -1), strings.Join(want, " "))
}

func TestARefusalLeavesTheOtherReceiptsCounted(t *testing.T) {
	k := newKit(t)
	k.keep()
	k.admin(http.MethodPost, "/maxMessageSize", 200)
	var confirmed []int64
	sender := must(k.client().NewSender(k.ctx, messaging.SenderOptions{
		Topic: k.topic, Confirmed: func(tags []int64) { confirmed = append(confirmed, tags...) },
	}))
	for i, m := range texts("a", strings.Repeat("x", 300), "c") {
		k.check(sender.Send(k.ctx, &m, int64(i)))
	}
	err := sender.Flush(k.ctx)
	stored := k.receive(k.client(), toEnd(reader()), -1)
	if !messaging.IsRefusal(err) || len(confirmed) != len(stored) || confirmed[0] != 0 ||
		confirmed[len(confirmed)-1] == 1 {
		t.Errorf("it ends with %v, and confirms %v of the %d that are stored", err, confirmed, len(stored))
	}
}

func TestARateLimitIsNotTheEnd(t *testing.T) {
	k := newKit(t)
	k.keep()
	k.send(k.client(), messaging.SenderOptions{}, texts("a", "b", "c"))
	k.admin(http.MethodPost,
		"/subscriptionDispatchRate", map[string]int{"dispatchThrottlingRateInMsg": 2, "ratePeriodInSecond": 2})
	k.wantPayloads(k.receive(k.client(), toEnd(subscription(pb.CommandSubscribe_Shared)), -1), "a b c")
}

func TestAPatternDoesNotBringBackADeletedTopic(t *testing.T) {
	k := newKit(t)
	k.keep()
	options := subscription(pb.CommandSubscribe_Exclusive)
	options.Pattern = regexp.MustCompile("^contract-")
	options.Progress = messaging.Progress{}
	receiver := k.open(k.client(), options)
	k.admin(http.MethodDelete, "?force=true", nil)
	for len(options.Progress) > 0 { // The receiver forgets the topic once it has asked for it again.
		if err := receiver.Wait(k.ctx, time.Now().Add(time.Millisecond)); k.ctx.Err() != nil {
			t.Fatal(err)
		}
	}
	web := &rest.Client{BaseURL: k.adminURL, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	if left := must(
		rest.Get[[]string](k.ctx, web, rest.DomainPath(k.topic.Namespace, names.Persistent)),
	); len(left) > 0 {
		t.Errorf("%s came back", left)
	}
}

func TestAnEllipticCurveKeyOpensOnlyItsOwnMessages(t *testing.T) {
	k := newKit(t)
	k.keep()
	var decryptors []*messaging.Decryptor
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		key := must(ecdsa.GenerateKey(curve, rand.Reader))
		private := must(x509.MarshalECPrivateKey(key))
		if curve == elliptic.P384() {
			private = must(x509.MarshalPKCS8PrivateKey(key))
		}
		decryptors = append(
			decryptors,
			must(messaging.NewDecryptor(pem.EncodeToMemory(&pem.Block{Type: "KEY", Bytes: private}))),
		)
		public := pem.EncodeToMemory(
			&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&key.PublicKey))},
		)
		k.send(
			k.client(),
			messaging.SenderOptions{Encryptor: must(messaging.NewEncryptor("k", public))},
			texts(curve.Params().Name),
		)
	}
	for i, want := range []string{"P-256", "P-384", "P-521"} {
		options := toEnd(reader())
		options.Decryptor = decryptors[i]
		k.wantPayloads(k.receive(k.client(), options, -1), want)
	}
}

func TestIDsAsToolsPrintThem(t *testing.T) {
	for text, want := range map[string]string{
		"1:2": "1:2", "1:2:3": "1:2:3", "1:2:-1": "1:2", "1:2:0:3": "1:2:3", "1:0:-1;1:2:-1": "1:2",
		"": "", "1": "", "1:x": "", "1:2:-2": "", "1:2:3:4:5": "", "1:2:99999999999": "",
	} {
		if id, ok := messaging.ParseID(text); ok != (want != "") || ok && id.String() != want {
			t.Errorf("%q is %v, %v; want %q", text, id, ok, want)
		}
	}
}
