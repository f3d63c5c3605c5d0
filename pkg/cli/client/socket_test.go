package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestAWebSocketTakesATokenAndChecksTheCertificate(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	own := authtest.Issue(t, "broker", authority, time.Hour)
	b := authtest.Must(broker.Start(t.Context(), broker.Config{
		Settings: authtest.Settings("webServicePortTls=0",
			"tlsCertificateFilePath="+own.File, "tlsKeyFilePath="+own.KeyFile),
	}))
	defer func() { authtest.Must(0, b.Close()) }()
	trusting := "--tlsTrustCertsFilePath=" + authority.File
	as := func(role string) string {
		return trusting + " --auth-plugin token --auth-params token:" + authtest.Token(role)
	}
	for _, step := range []struct {
		args, printed string
		code          int
	}{
		{as("root") + " produce t -m secret", "1 messages successfully produced", 0},
		{as("root") + " read t -m earliest --output raw", "secret\n", 0},
		{as("stranger") + " read t", "HTTP 403 Not authorized", 255},
		{trusting + " read t", "HTTP 401 Unauthorized", 255},
		{"read t", "certificate", 255},
	} {
		var printed transcript
		code := client.Run(t.Context(), cli.Process{
			Args: append(strings.Fields(step.args), "--url", "ws"+strings.TrimPrefix(b.AdminURLTLS(), "http")),
			Env:  []string{"PULSAR_HOME=" + t.TempDir()}, Stdout: &printed, Stderr: &printed,
		})
		if code != step.code || !strings.Contains(printed.String(), step.printed) {
			t.Errorf("want %q, got %d: %s", step.printed, code, printed.String())
		}
	}
}
