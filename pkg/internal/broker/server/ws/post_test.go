package ws_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func TestPostsInParallelAreAllStoredDespiteDeduplication(t *testing.T) {
	r := start(t, map[string]string{"brokerDeduplicationEnabled": "true"})
	r.do("PUT", adminOf+"t/subscription/s", "")
	var posts sync.WaitGroup
	for range 20 {
		posts.Go(func() {
			if status, text := r.request(
				"POST", postTo+"t", `{"messages":[{"payload":"a"},{"payload":"b"}]}`,
			); status != http.StatusOK {
				t.Error(status, text)
			}
		})
	}
	posts.Wait()
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "40")

	const numbered = `{"producerName":"mine","messages":[{"payload":"once","sequenceId":1}]}`
	r.do("POST", postTo+"t", numbered)
	if text := r.do("POST", postTo+"t", numbered); !strings.Contains(text, `"messageId":"-1:-1:-1"`) {
		t.Error(text)
	}
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "41")
	r.await(adminOf+"t/stats", "publishers", "[]")
}

func TestAPostedKeyPicksItsPartition(t *testing.T) {
	r := start(t, nil)
	r.do("PUT", adminOf+"t/partitions", "3")
	var receipts wsapi.Receipts
	authtest.Must(
		0,
		json.Unmarshal(
			[]byte(
				r.do("POST", postTo+"t", `{"messages":[{"payload":"","key":"customer-42"},{"payload":"","key":"b"}]}`),
			),
			&receipts,
		),
	)
	if first, second := receipts.Results[0].MessageID, receipts.Results[1].MessageID; !strings.HasSuffix(
		first, ":0:1",
	) ||
		!strings.HasSuffix(second, ":0:2") {
		t.Error(first, second)
	}
}

func TestABadPostStoresNothingAndSaysWhy(t *testing.T) {
	r := start(t, nil)
	r.do("PUT", adminOf+"t", "")
	typed := func(kind, payload string) string {
		return fmt.Sprintf(`{"valueSchema":"{\"type\":\"%s\"}","messages":[{"payload":%q}]}`, kind, payload)
	}
	for body, reason := range map[string]string{
		`{}`: "needs a list of messages", `{"messages":[{"payload":"a"},{}]}`: "Message 2 is refused, and none was stored: it has no payload",
		`{"valueSchema":"nonsense","messages":[]}`:                "the valueSchema: Malformed JSON",
		`{"messages":[{"payload":"a","valueSchema":"{}"}]}`:       "only a whole request",
		`{"messages":[{"payload":"a","compressionType":"LZ4"}]}`:  "needs the WebSocket API",
		`{"messages":[` + strings.Repeat("{},", 100_000) + `{}]}`: "more than 100000 messages",

		typed("UNHEARD", ""): "no such type", typed("BOOLEAN", "yes"): "neither true nor false", typed("INT16", "32768"): "16 bits",
		typed("FLOAT", "1e39"): "32 bits", typed("LOCAL_DATE", "2021-02-29"): "ISO 8601",
	} {
		if status, text := r.request("POST", postTo+"t", body); status < 400 || !strings.Contains(text, reason) {
			t.Errorf("%.80s: %d %s", body, status, text)
		}
	}
	for _, partition := range []string{"0", "-1", "x"} {
		if status, _ := r.request(
			"POST", postTo+"t/partitions/"+partition, `{"messages":[{"payload":"a"}]}`,
		); status < 400 {
			t.Error(partition, status)
		}
	}
	r.await(adminOf+"t/stats", "msgInCounter", "0")
	r.await("/admin/v2/schemas/public/default/t/schema", "type", "null")
}

func TestAPostByVersionKeepsToAnInlinePair(t *testing.T) {
	r := start(t, nil)
	c := r.open(consumerOf + "t/s")
	r.do(
		"POST",
		"/admin/v2/schemas/public/default/t/schema",
		`{"type":"KEY_VALUE","schema":"{\"key\":\"\",\"value\":\"\"}","properties":{"kv.encoding.type":"INLINE","key.schema.type":"INT8","value.schema.type":"STRING"}}`,
	)
	r.do("POST", postTo+"t", `{"schemaVersion":0,"messages":[{"key":"7","payload":"v"},{"payload":"w"}]}`)
	c.take("\x00\x00\x00\x01\x07\x00\x00\x00\x01v")
	c.take("\xff\xff\xff\xff\x00\x00\x00\x01w")
}

func TestMessagesWithoutAProducerNameAreNeverTakenForRepeats(t *testing.T) {
	r := start(t, map[string]string{"brokerDeduplicationEnabled": "true"})
	c := r.open(consumerOf + "t/s")
	producer := r.open(producerOf + "t")
	for i, sequence := range []int64{0, 0, 1, 1, 100, 5, math.MaxInt64 - 1, 0, 0} {
		text := r.do("POST", postTo+"t", fmt.Sprintf(`{"messages":[{"payload":"%d","sequenceId":%d}]}`, i, sequence))
		if strings.Contains(text, `"-1:-1:-1"`) {
			t.Fatalf("post %d was dropped: %s", i, text)
		}
		c.take(fmt.Sprint(i))
		producer.send(fmt.Sprintf(`{"payload":"d3M=","sequenceId":%d}`, sequence))
		c.take("ws")
	}
}
