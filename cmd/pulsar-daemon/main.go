// Command pulsar-daemon is described in package daemon.
package main

import (
	"context"
	"os"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/daemon"
)

func main() { os.Exit(daemon.Run(context.Background(), cli.ThisProcess())) }
