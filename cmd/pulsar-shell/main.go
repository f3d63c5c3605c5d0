// Command pulsar-shell is described in package shell.
package main

import (
	"context"
	"os"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/shell"
)

func main() { os.Exit(shell.Run(context.Background(), cli.ThisProcess())) }
