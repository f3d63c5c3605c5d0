package messaging

import (
	"context"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// HasSubscription reports whether a topic or its first partition has a durable subscription, and creates none.
// The protocol has no such question, but a broker refuses that name to a subscription that is not durable.
func (c *Client) HasSubscription(ctx context.Context, topic names.Topic, name string) (bool, error) {
	partitions, err := c.Partitions(ctx, topic, true)
	if err != nil {
		return false, err
	}
	receiver, err := c.NewReceiver(ctx, ReceiverOptions{
		Topics:       partitions[:1],
		MustExist:    len(partitions) == 1,
		Subscription: &Subscription{Name: name},
		Start:        Latest(),
	})
	if peer.IsRefusal(err, pb.ServerError_NotAllowedError) && strings.Contains(err.Error(), "already exists") {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, receiver.Close(ctx)
}

// IsBusy reports whether a subscription has consumers that one of the type that was asked for cannot join.
func IsBusy(err error) bool { return peer.IsRefusal(err, pb.ServerError_ConsumerBusy) }
