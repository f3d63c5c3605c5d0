// Package admin is pulsar-admin, which manages a broker through its REST API.
//
// A command is a row in its group's table: a target, flags, the template of a request, and a printer.
// Few rows need code of their own.
// A session is one run. It owns the clients and any embedded broker, and Run closes it.
// A call is the command that runs in it.
//
// Invariants:
//   - A session connects only once a command needs the client, so a mistake in a flag or a target opens no broker.
//   - A user's text reaches a path or a query only escaped: through a {--flag} of a template, a target,
//     or package rest.
//   - Results go to stdout and warnings to stderr. Only Run prints a command's error, and chooses the exit code.
//
// A session and its call belong to the goroutine that called Run. Requests that run at once share only the REST client.
package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/streams"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/suggest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/terminal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// Run runs one command line, and returns its exit code: 1 for any failure, and 2 if diff or migrate has found
// a difference, or topics lag a backlog over its limit.
// A nil Stdin is empty, and what goes to a nil Stdout or Stderr is dropped.
func Run(ctx context.Context, process cli.Process) int {
	s := newSession(streams.Prepare(process))
	program := cmdline.Program{
		Root: s.root(), Version: "Current version of pulsar admin client is: " + version.Full(),
		Stdout: s.Stdout, Stderr: s.Stderr, Complete: suggest.Names(process.Env, s.connectToComplete),
	}
	err := program.Execute(ctx, process.Args)
	unclosed := s.close()
	if unclosed != nil {
		s.report(unclosed)
	}
	switch {
	case err != nil && !errors.Is(err, errDifferent):
		s.report(err)
		return 1
	case unclosed != nil:
		return 1
	case err != nil:
		return 2
	}
	return 0
}

// report prints an error. There is nowhere else to say it, so a failed write is passed over.
func (s *session) report(err error) {
	lines := []string{login.ExplainHostname(err, s.hostnameSetting).Error()}
	refusal, isRefusal := errors.AsType[*api.Error](err)
	_, hasPlace := errors.AsType[*setup.Error](err)
	_, isUnreachable := errors.AsType[*rest.UnreachableError](err)
	hinted, hasHint := errors.AsType[hintedError](err)
	switch {
	case isRefusal && !hasPlace:
		lines[0] = refusal.Reason
	case isUnreachable && !isRefusal && !hasHint:
		lines[0] += ": " + connect.HowToGetABroker
	}
	if hasHint {
		lines = append(lines, hinted.hint)
	}
	// Pulsar's tool says a refusal twice, and scripts match either line. A person needs it once.
	if isRefusal && !terminal.Is(s.Stderr) {
		lines = append(lines, "", "Reason: "+refusal.Reason)
	}
	_, _ = fmt.Fprintln(s.Stderr, strings.Join(lines, "\n"))
}

// hintedError adds a line that says what to do.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Unwrap() error { return e.error }

func (s *session) root() *cmdline.Command {
	return &cmdline.Command{
		Name:  "pulsar-admin",
		Short: "Manage the tenants, namespaces and topics of a Pulsar broker",
		Flags: s.flags.all(),
		Example: "pulsar-admin topics list public/default\npulsar-admin --embedded topics create orders\n" +
			"pulsar-admin --admin-url https://pulsar.example:8443 --auth-plugin token --auth-params file:///etc/pulsar/token tenants list",
		Children: func() []*cmdline.Command {
			var commands []*cmdline.Command
			for _, g := range groups() {
				commands = append(commands, s.bindGroup(g))
			}
			for _, row := range rootCommands() {
				commands = append(commands, s.bind("", row))
			}
			return commands
		},
	}
}

// rootCommands belong to no group.
func rootCommands() []command { return append(setupCommands(), waitCommand(), migrateCommand()) }

func groups() []group {
	return []group{
		{Name: "clusters", Short: "Manage clusters", Commands: clusterCommands},
		{Name: "brokers", Short: "Inspect and configure brokers", Commands: brokerCommands},
		{Name: "tenants", Short: "Manage tenants", Commands: tenantCommands},
		{Name: "properties", Short: "The older name of tenants", Hidden: true, Commands: tenantCommands},
		{Name: "namespaces", Short: "Manage namespaces and their policies", Commands: namespaceCommands},
		{Name: "topics", Short: "Manage topics and their subscriptions", Commands: topicCommands},
		{Name: "topicPolicies", Short: "Manage the policies of single topics", Commands: topicPolicyCommands},
		{Name: "scalable-topics", Short: "Manage the topic:// topics of Pulsar 5.0", Commands: scalableTopicCommands},
		{
			Name: "migration", Aliases: []string{"metadata-migration"},
			Short: "Move the metadata of a Pulsar 5.0 cluster to another store", Commands: metadataMigrationCommands,
		},
		{Name: "resourcegroups", Short: "Manage limits that namespaces share", Commands: resourceGroupCommands},
		{
			Name:     "resource-quotas",
			Short:    "Manage the load that is expected of bundles",
			Commands: resourceQuotaCommands,
		},
		{
			Name:     "persistent",
			Short:    "The older commands for persistent topics",
			Hidden:   true,
			Commands: persistentCommands,
		},
		{
			Name:     "non-persistent",
			Short:    "The older commands for non-persistent topics",
			Hidden:   true,
			Commands: nonPersistentCommands,
		},
		{Name: "schemas", Short: "Manage the schemas of topics", Commands: schemaCommands},
		{Name: "transactions", Short: "Inspect transactions and their coordinators", Commands: transactionCommands},
		{Name: "broker-stats", Short: "Show a broker's statistics", Commands: brokerStatsCommands},
		{Name: "proxy-stats", Short: "Show a proxy's statistics", Commands: proxyStatsCommands},
		{Name: "bookies", Short: "Place bookies in racks", Commands: bookieCommands},
		{Name: "ns-isolation-policy", Short: "Tie namespaces to brokers", Commands: isolationCommands},
		{Name: "functions", Short: "Manage Pulsar Functions", Commands: functionCommands},
		{Name: "functions-worker", Short: "Inspect the workers that run functions", Commands: workerCommands},
		{
			Name:     "sources",
			Aliases:  []string{"source"},
			Short:    "Manage the connectors that write into topics",
			Commands: sourceCommands,
		},
		{
			Name:     "sinks",
			Aliases:  []string{"sink"},
			Short:    "Manage the connectors that read from topics",
			Commands: sinkCommands,
		},
		{Name: "packages", Short: "Manage the stored code of functions and connectors", Commands: packageCommands},
		{Name: "test", Short: "Move the clock of a test broker, and cause faults", Commands: testCommands},
		{
			Name:     "contexts",
			Short:    "Keep the addresses and credentials of brokers under names",
			Commands: contextCommands,
		},
		{Name: "documents", Short: "Write this help as Markdown", Commands: documentCommands},
	}
}
