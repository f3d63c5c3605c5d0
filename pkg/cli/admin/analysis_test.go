package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestAnAnalysisGoesOnWhereTheBrokerBrokeOff(t *testing.T) {
	// The broker has six entries, and scans two at a time.
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var start api.MessageID
		_ = json.NewDecoder(r.Body).Decode(&start) // The first request has no body.
		_, _ = fmt.Fprintf(w, `{"entries":2,"firstMessageId":"0:%d","lastMessageId":"0:%d","aborted":%t}`,
			start.Entry, start.Entry+1, start.Entry < 4)
	})
	const (
		two  = `{"entries":2,"firstMessageId":"0:0","lastMessageId":"0:1","aborted":true}` + "\n"
		four = `{"entries":4,"firstMessageId":"0:0","lastMessageId":"0:3","aborted":true}` + "\n"
		six  = `{"entries":6,"firstMessageId":"0:0","lastMessageId":"0:5","aborted":false}` + "\n"
	)
	analyze := []string{broker, "topics", "analyze-backlog", "t", "-s", "s", "--plain"}
	run(t, analyze...).wantOutput(t, two)
	run(t, append(analyze, "-b", "3")...).wantOutput(t, two+four)
	run(t, append(analyze, "-b", "100", "-q")...).wantOutput(t, six)
}
