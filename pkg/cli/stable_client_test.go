package cli_test

import (
	"os"
	"strings"
	"testing"
)

// The topic is created on first use, with a producer for each partition at once.
func TestAStableClientPrintsTheSameBytesEveryTime(t *testing.T) {
	t.Parallel()
	const script = `
		seq 7 | pulsar-client produce t --stdin
		pulsar-client consume t -s s -p Earliest -n 4 --print-metadata
		pulsar-client read t --last 5 --output json | pulsar-client produce copy --input json >copied; cat copied`
	var first string
	for run := range 20 {
		home := t.TempDir()
		env := append(isolation(home), "PATH="+os.Getenv("PATH"), "PULSAR_STABLE=1", "PULSAR_EMBEDDED="+home,
			"PULSAR_PREFIX_allowAutoTopicCreationType=partitioned", "PULSAR_PREFIX_defaultNumPartitions=3")
		printed, err := must(newShell(home, env)).run(t.Context(), script)
		if run == 0 {
			first = printed
		}
		if err != nil || printed != first {
			t.Fatalf("run %d ended with %v, and printed:\n%s\nThe first printed:\n%s", run, err, printed, first)
		}
	}
	if want := "publishTime:[0], eventTime:[0], key:[null], properties:[], content:4, event-time:1970-01-01T00:00:00Z, message-id:0:1:0, producer-name:generated,"; !strings.Contains(
		first,
		want,
	) {
		t.Errorf("%s\nlacks %s", first, want)
	}
}
