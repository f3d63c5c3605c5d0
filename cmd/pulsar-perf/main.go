// Command pulsar-perf is described in package client.
package main

import (
	"context"
	"os"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
)

func main() { os.Exit(client.RunPerf(context.Background(), cli.ThisProcess())) }
