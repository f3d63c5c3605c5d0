package load

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

// longestSeek is the most messages by which a subscription goes back.
const longestSeek = 100

// seek moves the subscription back, by the binary protocol or by the admin API.
// The caller then closes the consumer, so that nothing that it had prefetched counts as delivered again.
func (c *consumer) seek(ctx context.Context, consumer pulsar.Consumer) error {
	target := c.recent[c.random.IntN(len(c.recent))]
	c.recent = nil
	var err error
	if c.random.IntN(2) == 0 {
		err = consumer.Seek(target)
	} else {
		consumer.Close()
		err = c.resetCursor(ctx, target)
	}
	if err != nil {
		return fmt.Errorf("seek to %s: %w", target, err)
	}
	c.record(history.Event{Kind: history.Rewind, Subscription: c.spec.Name, ID: historyID(target)})
	return nil
}

// resetCursor moves the subscription to just after a message, which may be in the middle of a batch.
func (c *consumer) resetCursor(ctx context.Context, after pulsar.MessageID) error {
	topic := strings.Replace(c.topic, "://", "/", 1)
	url := fmt.Sprintf("%s/admin/v2/%s/subscription/%s/resetcursor", c.spec.AdminURL, topic, c.spec.Name)
	body := fmt.Sprintf(`{"ledgerId":%d,"entryId":%d,"batchIndex":%d,"excluded":true}`,
		after.LedgerID(), after.EntryID(), after.BatchIdx())
	status, err := callAdmin(ctx, http.MethodPost, url, body)
	if err == nil && status != http.StatusNoContent {
		return fmt.Errorf("reset the cursor: status %d", status)
	}
	return err
}

// callAdmin has no time-out, because a reset that was given up could still be carried out after a later one.
func callAdmin(ctx context.Context, method, url, body string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
