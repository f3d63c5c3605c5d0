// Package controlled is the broker with controls that pulsartest and pulsarscript share.
package controlled

import (
	"context"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
)

// Broker may be used from several goroutines.
type Broker struct {
	*broker.Broker
	*instance.Controls
}

// Start runs a broker under controls.
func Start(config broker.Config) (*Broker, error) {
	controls := new(instance.Controls)
	running, err := broker.Start(instance.WithControls(context.Background(), controls), config)
	if err != nil {
		return nil, err
	}
	return &Broker{Broker: running, Controls: controls}, nil
}
