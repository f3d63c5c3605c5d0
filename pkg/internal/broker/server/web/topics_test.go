package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func TestANameThatIsTooLongForItsPartitionsIsRefused(t *testing.T) {
	const prefix = "persistent://public/default/"
	url := start(t,
		nil) + "/admin/v2/persistent/public/default/" + strings.Repeat("x", names.MaxLength-len(prefix)) + "/partitions"
	status, reason := authtest.Request{Method: http.MethodPut, URL: url, Body: "2"}.Do()
	if status != http.StatusPreconditionFailed || !strings.Contains(reason, "Topic name is not valid") {
		t.Errorf("got %d %.200s", status, reason)
	}
}
