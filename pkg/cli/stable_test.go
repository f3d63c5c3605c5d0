package cli_test

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var stableRuns = flag.Int("stable-runs", 3, "how often the script with --stable is run")

// Each run has a new home, new ports, a new pid and the clock's own time.
func TestAStableScriptPrintsTheSameBytesEveryTime(t *testing.T) {
	t.Parallel()
	const script = `
		set -e
		cat >setup.yaml <<-'END'
		tenants: {acme: }
		namespaces: {acme/shop: {policies: {retention: {time: 1d, size: 1G}}}}
		topics:
		  acme/shop/orders: {partitions: 2, subscriptions: [audit, billing]}
		  notes: {schema: {type: STRING}, subscriptions: [s]}
		END
		pulsar-daemon start standalone --setup setup.yaml
		pulsar-daemon status
		pulsar-daemon start standalone || echo refused
		export PULSAR_EMBEDDED=$PULSAR_HOME/data/pulsarkit
		seq 12 | pulsar-client produce acme/shop/orders --stdin
		pulsar-client produce notes -m one,two,three -p from=me
		pulsar-client consume acme/shop/orders -s billing -n 12 --output json
		pulsar-admin wait --drained acme/shop/orders -s billing
		pulsar-client consume notes -s s --print-metadata
		for verb in stats stats-internal info-internal lookup last-message-id get-backlog-size examine-messages; do pulsar-admin topics $verb notes; done
		for verb in partitioned-stats-internal partitioned-lookup; do pulsar-admin topics $verb acme/shop/orders --output yaml; done
		pulsar-admin topics partitioned-stats acme/shop/orders --per-partition --output table
		pulsar-admin topics peek-messages notes -s s -n 2
		pulsar-admin topics top acme/shop
		pulsar-admin schemas get notes
		pulsar-admin clusters get standalone
		pulsar-admin brokers list standalone
		pulsar-admin brokers leader-broker
		pulsar-admin brokers get-runtime-config
		for verb in topics monitoring-metrics 'allocator-stats default'; do pulsar-admin broker-stats $verb; done
		pulsar-admin export
		pulsar-daemon stop standalone
		pulsar-daemon verify
		pulsar-daemon backup copy.tar.gz
		pulsar-client read notes -m earliest -n 3
		pulsar-admin topics stats-internal notes`
	var first string
	for run := range *stableRuns {
		home := t.TempDir()
		t.Cleanup(func() { stopDaemon(home) })
		printed, err := must(
			newShell(home, append(isolation(home), "PATH="+os.Getenv("PATH"), "PULSAR_STABLE=1")),
		).run(t.Context(), script)
		if err != nil {
			t.Fatalf("run %d ended with %v:\n%s", run, err, printed)
		}
		if run == 0 {
			first = printed
		}
		want := strings.Split(first+"\n(end)", "\n")
		got := strings.Split(printed+"\n(end)", "\n")
		for i := range min(len(want), len(got)) {
			if got[i] != want[i] {
				t.Fatalf("on line %d, run %d printed\n%s\nand the first\n%s", i+1, run, got[i], want[i])
			}
		}
	}
	for _, kept := range []string{`"msgInCounter" : 3`, `"msgBacklog" : 2`, "from    me", "retention: {time: 1d, size: 1G}"} {
		if !strings.Contains(first, kept) {
			t.Errorf("--stable has hidden %s", kept)
		}
	}
}

func TestStableIsTheSameOnADaemonAndInProcess(t *testing.T) {
	t.Parallel()
	const script = `
		pulsar-admin topics create-partitioned-topic orders -p 2
		for topic in orders notes; do pulsar-admin topics create-subscription $topic -s s; done
		seq 12 | pulsar-client produce orders --stdin
		pulsar-client produce notes -m one,two,three
		pulsar-client produce notes -m four
		pulsar-client consume orders -s s -n 12 --output json
		pulsar-client consume notes -s s -t Shared --print-metadata
		pulsar-admin topics expire-messages notes -s s --position latest
		for verb in stats stats-internal info-internal last-message-id; do pulsar-admin topics $verb notes; done
		pulsar-admin topics stats orders --all-partitions
		for verb in top lag; do pulsar-admin topics $verb public/default; done
		pulsar-admin broker-stats topics
		pulsar-admin topics unload notes
		pulsar-admin topics stats notes`
	runAfter := func(start string) []string {
		home := t.TempDir()
		t.Cleanup(func() { stopDaemon(home) })
		env := append(isolation(home), "PATH="+os.Getenv("PATH"), "PULSAR_STABLE=1")
		printed, err := must(newShell(home, env)).run(t.Context(), "set -e\n"+start+script)
		if err != nil {
			t.Fatalf("after %s: %v:\n%s", start, err, printed)
		}
		return strings.Split(printed+"\n(end)", "\n")
	}
	want := runAfter("pulsar-daemon start standalone >/dev/null\nexport PULSAR_EMBEDDED=$PULSAR_HOME/data/pulsarkit")
	got := runAfter("export PULSAR_EMBEDDED=$PULSAR_HOME/data")
	for i := range min(len(want), len(got)) {
		if got[i] != want[i] {
			t.Fatalf("on line %d, in-process it is\n%s\nand on a daemon\n%s", i+1, got[i], want[i])
		}
	}
}
