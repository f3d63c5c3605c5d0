package cli_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestTheCommandsWithABrokerThatHasOnlyTLS(t *testing.T) {
	t.Parallel()
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	own, stranger := authtest.Issue(t, "root", authority, time.Hour), authtest.Issue(t, "root", nil, time.Hour)
	home := t.TempDir()
	t.Cleanup(func() { stopDaemon(home) })
	env := append(isolation(home), "PATH="+os.Getenv("PATH"), "CA="+authority.File, "CERT="+own.File, "KEY="+own.KeyFile,
		"STRANGER=tlsCertFile:"+stranger.File+",tlsKeyFile:"+stranger.KeyFile, "OTHER_CA="+stranger.File)
	for key, value := range authtest.Settings(
		"authenticationProviders="+authtest.Provider+"Tls,"+authtest.Provider+"Token", "brokerServicePort=", "webServicePort=", "brokerServicePortTls=0",
		"webServicePortTls=0", "tlsCertificateFilePath="+own.File, "tlsKeyFilePath="+own.KeyFile, "tlsTrustCertsFilePath="+authority.File,
	) {
		env = append(env, "PULSAR_PREFIX_"+key+"="+value)
	}
	sh := must(newShell(home, env))
	for _, step := range [][2]string{
		// status names the addresses that a user can use.
		{`pulsar-daemon start standalone; pulsar-daemon status`, `\nbrokerServiceUrl=pulsar\+ssl://\S+\nwebServiceUrl=https://\S+\n$`},
		{`eval "$(pulsar-daemon status | tail -n 2)"; cat "$CERT" > cert.pem; cat "$KEY" > key.pem; echo ` + authtest.Token("root") + ` > 'a token'
		  save() { pulsar-admin contexts set "$@" --admin-url "$webServiceUrl" --url "$brokerServiceUrl" --tls-trust-cert-path "$CA"; }
		  save byCertificate --auth-plugin tls --auth-params tlsCertFile:cert.pem,tlsKeyFile:key.pem --use
		  save byToken --auth-plugin token --auth-params 'file:a token'`, `^$`},
		// A context's paths hold in another directory.
		{`cd conf; pulsar-client produce t -m a; pulsar-admin --context byToken tenants list`, `^1 messages successfully produced\npublic\npulsar\n$`},
		{`pulsar-admin tenants list --auth-params "$STRANGER"`, `^https://\S+ refused the TLS handshake`},
		{`pulsar-client produce t -m a --auth-params "$STRANGER"`, `pulsar\+ssl://\S+ refused the TLS handshake`},
		{`pulsar-admin wait --tls-trust-cert-path "$OTHER_CA" --timeout 30`, `^cannot connect to https://\S+ x509: `},
	} {
		if printed, _ := sh.run(t.Context(), step[0]); !regexp.MustCompile(step[1]).MatchString(printed) {
			t.Fatalf("%s\nprinted\n%s\nwant %s", step[0], printed, step[1])
		}
	}
}
