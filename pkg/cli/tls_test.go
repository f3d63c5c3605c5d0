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
	own := authtest.Issue(t, "root", authority, time.Hour)
	stranger := authtest.Issue(t, "root", nil, time.Hour)
	home := t.TempDir()
	t.Cleanup(func() { stopDaemon(home) })
	env := append(isolation(home), "PATH="+os.Getenv("PATH"), "CA="+authority.File, "CERT="+own.File,
		"KEY="+own.KeyFile, "STRANGER=tlsCertFile:"+stranger.File+",tlsKeyFile:"+stranger.KeyFile,
		"OTHER_CA="+stranger.File)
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

// newHomeOfAnotherHost has a daemon that speaks only TLS, with a certificate that does not name this machine.
func newHomeOfAnotherHost(t *testing.T) *testHome {
	t.Helper()
	certificate := authtest.IssueElsewhere(t)
	home := newHome(t, "CA="+certificate.File,
		"PULSAR_PREFIX_brokerServicePort=", "PULSAR_PREFIX_brokerServicePortTls=0",
		"PULSAR_PREFIX_webServicePort=", "PULSAR_PREFIX_webServicePortTls=0",
		"PULSAR_PREFIX_tlsCertificateFilePath="+certificate.File, "PULSAR_PREFIX_tlsKeyFilePath="+certificate.KeyFile)
	home.want(`pulsar-daemon start standalone && eval "$(pulsar-daemon status | tail -n 2)"`, `starting.*\n$`)
	return home
}

func TestACertificateForAnotherHostIsRefusedUnlessTheUserSaysFalse(t *testing.T) {
	t.Parallel()
	home := newHomeOfAnotherHost(t)
	const refusal = `x509: .* skip this check with .*tlsEnableHostnameVerification.*\n[1-9]\d*\n$`
	commands := []string{
		`pulsar-admin --admin-url $webServiceUrl wait`,
		`pulsar-client --url $brokerServiceUrl produce t -m a`,
		`pulsar-client --url $webServiceUrl produce t -m a`,
		`pulsar-client --url ws${webServiceUrl#http} produce t -m a`,
		`pulsar-admin --admin-url $webServiceUrl migrate public/default --to-embedded=copy`,
	}
	home.want(`echo "tlsTrustCertsFilePath=$CA" > conf/client.conf`, `^$`)
	for _, command := range commands {
		home.want(command+`; echo $?`, refusal)
	}
	home.want(`echo tlsEnableHostnameVerification=false >> conf/client.conf`, `^$`)
	for _, command := range commands {
		home.want(command+`; echo $?`, `(^|\n)0\n$`)
	}

	home.want(`pulsar-admin contexts set c --use --admin-url $webServiceUrl --tls-trust-cert-path "$CA"`, `^$`)
	home.want(`pulsar-admin tenants list; echo $?`, refusal)
	home.want(`pulsar-admin contexts set c --tls-enable-hostname-verification=false`, `^$`)
	home.want(`pulsar-admin tenants list`, `^public`)
}
