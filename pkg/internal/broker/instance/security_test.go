package instance

import (
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func TestWhatIsExposedIsWarnedOf(t *testing.T) {
	check := func(want string, changes ...string) {
		t.Helper()
		s, _, err := settings.Default().With(authtest.Settings(changes...))
		var log strings.Builder
		warnOfExposure(authtest.Must(s, err), slog.New(slog.NewTextHandler(&log, nil)))
		if !strings.Contains(log.String(), want) || want == "" && log.Len() > 0 {
			t.Errorf("%q: got %q, want %q", changes, log.String(), want)
		}
	}
	key := authtest.File(t, authtest.Secret)
	check("", "bindAddress=0.0.0.0", "tokenSecretKey=file://"+key)
	check("", "bindAddress=::1", "authenticationEnabled=", "authorizationEnabled=", "authenticationProviders=")
	check("beyond loopback without authentication",
		"bindAddress=0.0.0.0", "authenticationEnabled=", "authorizationEnabled=")
	check("authorizationEnabled is false", "authorizationEnabled=")
	check("authenticationProviders has no effect", "authenticationEnabled=", "authorizationEnabled=")
	mutual := []string{
		"authenticationEnabled=",
		"authorizationEnabled=",
		"authenticationProviders=",
		"tlsRequireTrustedClientCertOnConnect=true",
		"brokerServicePortTls=0",
		"webServicePortTls=0",
		"tlsCertificateFilePath=c",
		"tlsKeyFilePath=k",
		"tlsTrustCertsFilePath=t",
		"brokerServicePort=",
	}
	check("does not guard the plain ports", mutual...)
	check("", append(mutual, "webServicePort=")...)
	authtest.Must(0, os.Chmod(key, 0o644))
	if runtime.GOOS != "windows" {
		check("setting=tokenSecretKey", "tokenSecretKey=file://"+key)
	}
}

func TestAnEmptiedPortWithoutItsTLSTwinStopsTheStart(t *testing.T) {
	for _, key := range []string{"brokerServicePort", "webServicePort"} {
		s, _, err := settings.Default().With(map[string]string{key: " "})
		if err != nil {
			t.Fatal(err)
		}
		if err := Check(Options{Settings: s}); err == nil || !strings.Contains(err.Error(), "needs "+key+"Tls") {
			t.Errorf("an empty %s gave %v", key, err)
		}
		if err := Check(Options{Settings: s, Private: true}); err != nil {
			t.Errorf("an empty %s stops an in-process broker, which does not use it: %v", key, err)
		}
	}
}
