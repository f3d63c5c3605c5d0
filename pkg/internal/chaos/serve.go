package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance"
)

// brokerConfig is the first line of a broker's input. Each later line is a brokerRequest.
type brokerConfig struct {
	Dir      string
	Settings map[string]string
	// ServicePort is that of the node's last process, or empty.
	ServicePort string
}

// brokerRequest moves the clock, or else sets a limit of the process.
type brokerRequest struct {
	MoveClock time.Duration
	Resource  resource
	// Limit is nil to put back the limit with which the process started.
	Limit *uint64
}

// brokerReply answers each line of input. The first has the addresses.
type brokerReply struct {
	ServiceURL, AdminURL string
	Error                string
}

// resource is something of which the system limits a process.
type resource string

const (
	descriptors resource = "descriptors"
	fileSize    resource = "file size"
)

// serveBroker is the child's side of a node. It stops the broker in good order at the end of the input.
func serveBroker(ctx context.Context, input io.Reader, output, logs io.Writer) error {
	requests := json.NewDecoder(input)
	replies := json.NewEncoder(output)
	var config brokerConfig
	if err := requests.Decode(&config); err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	var controls instance.Controls
	running, err := startBroker(instance.WithControls(ctx, &controls), config, logs)
	if err != nil {
		return err
	}
	limits := processLimits{}
	reply := brokerReply{ServiceURL: running.ServiceURL(), AdminURL: running.AdminURL()}
	for {
		var request brokerRequest
		if replies.Encode(reply) != nil || requests.Decode(&request) != nil {
			return running.Close()
		}
		if request.MoveClock != 0 {
			err = controls.MoveClock(request.MoveClock)
		} else {
			err = limits.set(request.Resource, request.Limit)
		}
		reply = brokerReply{}
		if err != nil {
			reply.Error = err.Error()
		}
	}
}

// startBroker takes the last port again unless another program has got it. Lookups name that port, and a client
// keeps a connection for each name. With two to one broker, its producers would find their own names in use.
func startBroker(ctx context.Context, config brokerConfig, logs io.Writer) (*broker.Broker, error) {
	logger := slog.New(slog.NewTextHandler(logs, nil))
	options := broker.Config{Dir: config.Dir, Settings: config.Settings, Logger: logger}
	options.Settings["brokerServicePort"] = cmp.Or(config.ServicePort, "0")
	running, err := broker.Start(ctx, options)
	if _, isPortTaken := errors.AsType[*net.OpError](err); !isPortTaken {
		return running, err
	}
	options.Settings["brokerServicePort"] = "0"
	return broker.Start(ctx, options)
}
