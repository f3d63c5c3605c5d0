package admin

import "github.com/pulsarkit/pulsarkit/pkg/internal/output"

// steady keeps the event time, which is the producer's own.
func (c *call) steady(message output.Message) output.Message {
	if !c.session.isStable {
		return message
	}
	message.PublishTime = 0
	for _, time := range []**int64{&message.DeliverAt, &message.BrokerTime} {
		if *time != nil {
			*time = new(int64)
		}
	}
	return message
}
