// Command pulsar-admin is described in package admin.
package main

import (
	"context"
	"os"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
)

func main() { os.Exit(admin.Run(context.Background(), cli.ThisProcess())) }
