package client_test

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
)

// embed makes the test the holder of a directory.
func embed(t *testing.T, dir string) *connect.Lease {
	t.Helper()
	config := connect.Config{
		Home:        must(home.Find([]string{"PULSAR_HOME=" + t.TempDir()})),
		EmbeddedDir: dir,
		Stderr:      io.Discard,
	}
	lease := must(config.Embed(t.Context()))
	t.Cleanup(func() { leave(t, lease) })
	return lease
}

func leave(t *testing.T, holder io.Closer) {
	t.Helper()
	if err := holder.Close(); err != nil {
		t.Error(err)
	}
}

func eventually(t *testing.T, what string, isTrue func() bool) {
	t.Helper()
	deadline := time.After(15 * time.Second)
	poll := time.Tick(2 * time.Millisecond)
	for !isTrue() {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		case <-poll:
		}
	}
}

func awaitStats(t *testing.T, lease *connect.Lease, topic, text string) {
	t.Helper()
	eventually(t, text, func() bool {
		response, _ := lease.Admin().
			Do(t.Context(), rest.Request{Method: http.MethodGet, Path: "/admin/v2/persistent/public/default/" + topic + "/stats"})
		return strings.Contains(string(response.Body), text)
	})
}

func numbers(count int) (all []string) {
	for i := range count {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func TestAProducerOutlivesItsHolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	messages := numbers(100)
	holder := embed(t, dir)
	producer := start(t, "--embedded="+dir, "produce", "t", "-m", strings.Join(messages, ","), "-r", "200")
	awaitStats(t, holder, "t", "producerName")
	leave(t, holder)
	producer.wait(t, 0)
	run(t, "--embedded="+dir, "produce", "t", "-m", "end")
	run(t, "--embedded="+dir, "read", "t", "-m", "earliest", "-n", "101").wantContents(t, append(messages, "end")...)
}

func TestAReceiverMovesInTheMiddleOfABatch(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"durable":     {"consume", "t", "-s", "s", "-p", "Earliest"},
		"shared":      {"consume", "t", "-s", "s", "-p", "Earliest", "-t", "Shared"},
		"non-durable": {"consume", "t", "-s", "s", "-p", "Earliest", "-m", "NonDurable"},
		"pattern":     {"consume", ".", "--regex", "-s", "s", "-p", "Earliest", "-m", "NonDurable"},
		"reader":      {"read", "t", "-m", "earliest"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			messages := numbers(50)
			holder := must(broker.Start(t.Context(), broker.Config{Dir: dir}))
			t.Cleanup(func() { leave(t, holder) })
			sendBatch(t, holder.ServiceURL(), "t", messages[:2]...)
			sendBatch(t, holder.ServiceURL(), "t", messages[2:]...)
			receiver := start(t, append(args, "--embedded="+dir, "-n", "50", "-r", "100")...)
			eventually(t, "four messages", func() bool { return len(receiver.contents()) >= 4 })
			leave(t, holder)
			receiver.wait(t, 0).wantContents(t, messages...)
		})
	}
}

// The receiver's pace keeps all but the first new message unprinted until the holder has left.
func TestLatestStaysWhereItWas(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"non-durable": {"consume", "t", "-s", "s", "-m", "NonDurable"}, "reader": {"read", "t"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			holder := embed(t, dir)
			must(
				holder.Admin().
					Do(t.Context(), rest.Request{Method: http.MethodPut, Path: "/admin/v2/persistent/public/default/t/partitions", Body: 3}),
			)
			run(t, "--embedded="+dir, "produce", "t", "-m", "old,old")
			receiver := start(t, append(args, "--embedded="+dir, "-n", "3", "-r", "4")...)
			for partition := range 3 {
				awaitStats(t, holder, "t-partition-"+strconv.Itoa(partition), "consumerName")
			}
			run(t, "--embedded="+dir, "produce", "t", "-m", "a,b,c")
			leave(t, holder)
			if got := slices.Sorted(
				slices.Values(receiver.wait(t, 0).contents()),
			); !slices.Equal(got, []string{"a", "b", "c"}) {
				t.Errorf("contents %q, want a, b and c", got)
			}
		})
	}
}
