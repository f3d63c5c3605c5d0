// Package chaos disturbs two brokers at random while real clients use them, and checks the history of those clients.
//
// It knows a broker from outside: by its protocols, its process, and the clock that a test may move. The brokers and
// the loads are child processes. A run has one or more rounds on the same brokers and data. Each round has new topics
// and loads, and is checked and forgotten before the next, which bounds memory and disk.
//
// The seed fixes the settings, the disturbances and their order. It cannot fix how the processes interleave.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
)

const (
	// patience is how long anything may take that a sound broker does at once. It only matters when a run fails.
	patience = 30 * time.Second
	// longestWait ends a wait during which the clients stay busy.
	longestWait = 4 * patience
	// longestRound bounds the history that is kept in memory.
	longestRound = 20 * time.Second

	localNamespace      = "chaos/local"
	replicatedNamespace = "chaos/replicated"
)

// Config describes a run.
type Config struct {
	Seed uint64
	// Length is the time for disturbances. However short it is, each kind of disturbance happens once.
	Length time.Duration
	// Dir is an empty directory. It gets the brokers' data, and the logs and the history of the last round.
	Dir string
	// Loads run beside the load in Go.
	Loads []Load
	// OnRound, if there is one, is called after each round that passed.
	OnRound func(Summary)
}

// Load is a program that reads the input of package load, and writes a history.
type Load struct {
	// Name starts the names of its topics and clients.
	Name    string
	Command []string
	// Transactions and Chunks are true if its client library can be tested with those.
	Transactions, Chunks bool
}

const goLoadName = "go"

func (l Load) isGo() bool { return l.Name == goLoadName }

func (l Load) cannotRun(p load.Producer) bool {
	lacksTransactions := p.Transactional && !l.Transactions
	lacksChunks := p.Mode == load.Chunked && !l.Chunks
	return lacksTransactions || lacksChunks
}

// Summary counts the events of a round.
type Summary struct {
	Disturbances, Confirmed, Failed, Received, Committed, Rewinds int
}

func (s Summary) String() string {
	return fmt.Sprintf("%d disturbances, %d messages confirmed, %d failed, %d deliveries, %d commits, %d seeks",
		s.Disturbances, s.Confirmed, s.Failed, s.Received, s.Committed, s.Rewinds)
}

// run is what the rounds share.
type run struct {
	Config
	random         *rand.Rand
	batchIndexAcks bool
	// nodes has east, where most topics are, and then west.
	nodes []*node
	// fail ends the run with an error, unless it has one.
	fail context.CancelCauseFunc
}

// Run returns nil if the brokers kept every promise. Its error names the seed. See IsChild for what the caller owes.
func Run(ctx context.Context, config Config) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &run{Config: config, random: rand.New(rand.NewPCG(config.Seed, 0)), fail: fail}
	r.batchIndexAcks = r.random.IntN(2) == 0
	if err := r.run(ctx); err != nil {
		fail(err)
	}
	for _, n := range r.nodes {
		n.close()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("seed %d: %w", config.Seed, context.Cause(ctx))
	}
	return nil
}

func (r *run) run(ctx context.Context) error {
	command, err := ownCommand(loadArgument)
	if err != nil {
		return err
	}
	goLoad := Load{Name: goLoadName, Command: command, Transactions: true, Chunks: true}
	r.Loads = append([]Load{goLoad}, r.Loads...)
	if err := r.startNodes(ctx); err != nil {
		return err
	}
	rounds := max(1, int((r.Length+longestRound-1)/longestRound))
	for number := 1; number <= rounds; number++ {
		summary, err := r.playRound(ctx, number, r.Length/time.Duration(rounds))
		if err != nil {
			return fmt.Errorf("round %d: %w", number, err)
		}
		if r.OnRound != nil {
			r.OnRound(summary)
		}
	}
	return errors.Join(r.nodes[0].stop(ctx), r.nodes[1].stop(ctx))
}

func (r *run) startNodes(ctx context.Context) error {
	for _, name := range []string{"east", "west"} {
		n, err := newNode(name, r.Dir, r.settings(name), r.fail)
		r.nodes = append(r.nodes, n)
		if err != nil {
			return err
		}
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	east := r.nodes[0]
	west := r.nodes[1]
	return errors.Join(east.do(ctx, linkCalls(east, west)...), west.do(ctx, linkCalls(west, east)...))
}

// settings make ledgers roll, go and time out within a short run.
func (r *run) settings(cluster string) map[string]string {
	return map[string]string{
		"clusterName":                               cluster,
		"transactionCoordinatorEnabled":             "true",
		"acknowledgmentAtBatchIndexLevelEnabled":    strconv.FormatBool(r.batchIndexAcks),
		"keepAliveIntervalSeconds":                  "1",
		"activeConsumerFailoverDelayTimeMillis":     "20",
		"managedLedgerMaxEntriesPerLedger":          strconv.Itoa(20 + r.random.IntN(200)),
		"managedLedgerMinLedgerRolloverTimeMinutes": "0",
		"retentionCheckIntervalInSeconds":           "1",
		// After a jump of the clock, these two would rightly drop a topic or a producer that is just reconnecting.
		"brokerDeleteInactiveTopicsEnabled":                   "false",
		"brokerDeduplicationProducerInactivityTimeoutMinutes": strconv.Itoa(int(10 * longestJump / time.Minute)),
	}
}

// linkCalls tell a node of the other, and create the namespaces.
func linkCalls(n, other *node) []call {
	cluster := fmt.Sprintf(`{"serviceUrl":%q,"brokerServiceUrl":%q}`, other.adminURL(), serviceURL(other.peers))
	both := fmt.Sprintf("[%q,%q]", n.name, other.name)
	return []call{
		{http.MethodPut, "clusters/" + other.name, cluster},
		{http.MethodPut, "tenants/chaos", fmt.Sprintf(`{"allowedClusters":%s}`, both)},
		{http.MethodPut, "namespaces/" + localNamespace, fmt.Sprintf(`{"replication_clusters":[%q]}`, n.name)},
		{http.MethodPut, "namespaces/" + replicatedNamespace, fmt.Sprintf(`{"replication_clusters":%s}`, both)},
		{http.MethodPost, "namespaces/" + localNamespace + "/retention", retention(-1)},
		{http.MethodPost, "namespaces/" + replicatedNamespace + "/retention", retention(-1)},
	}
}

func withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("no success within %s", patience))
}
