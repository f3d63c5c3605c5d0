package lag

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// mostScanned is the longest backlog, in entries, that a broker is asked to read for the sake of a count.
const mostScanned = 1000

// Count is the size of a backlog in messages, with those inside batches.
type Count struct {
	Messages   int64
	IsEstimate bool
}

// Backlog counts a subscription's messages. Where the broker will not say, the count is an estimate.
func (p Partition) Backlog(ctx context.Context, client *rest.Client, subscription string) Count {
	stats := p.Subscriptions[subscription]
	if stats.Lag != nil {
		return Count{Messages: stats.Lag.Messages, IsEstimate: stats.Lag.IsEstimate}
	}
	if stats.MsgBacklog <= 0 {
		return Count{}
	}
	if stats.MsgBacklog <= mostScanned {
		messages, isWhole := p.scan(ctx, client, subscription)
		if isWhole {
			return Count{Messages: messages}
		}
	}
	estimate := float64(stats.MsgBacklog) * p.messagesPerEntry(ctx, client, subscription)
	return Count{Messages: int64(math.Round(estimate)), IsEstimate: true}
}

func (p Partition) scan(ctx context.Context, client *rest.Client, subscription string) (messages int64, isWhole bool) {
	request := rest.Request{Method: http.MethodPost, Path: subscriptionPath(p.Name, subscription) + "/analyzeBacklog"}
	response, err := client.Do(ctx, request)
	if err != nil {
		return 0, false
	}
	analysis, err := rest.Decode[struct {
		Messages, MarkerMessages int64
		Aborted                  bool
	}](response)
	return analysis.Messages - analysis.MarkerMessages, err == nil && !analysis.Aborted
}

// messagesPerEntry is the average since the topic was loaded.
// If nothing has come since, the oldest entry stands for all.
func (p Partition) messagesPerEntry(ctx context.Context, client *rest.Client, subscription string) float64 {
	internals, err := rest.Get[api.InternalStats](ctx, client, rest.TopicPath(p.Name)+"/internalStats")
	if err == nil && internals.EntriesAdded > 0 && p.MsgInCounter > 0 {
		return float64(p.MsgInCounter) / float64(internals.EntriesAdded)
	}
	batchSize, _ := strconv.Atoi(p.peek(ctx, client, subscription).Get("X-Pulsar-num-batch-message"))
	return float64(max(batchSize, 1))
}

// peek returns the headers that describe the oldest entry of a backlog, or none if the broker does not show it.
func (p Partition) peek(ctx context.Context, client *rest.Client, subscription string) http.Header {
	request := rest.Request{Method: http.MethodGet, Path: subscriptionPath(p.Name, subscription) + "/position/1"}
	response, err := client.Do(ctx, request)
	if err != nil {
		return nil
	}
	return response.Header
}
