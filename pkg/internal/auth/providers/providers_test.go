package providers_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/crypto/bcrypt"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
)

const (
	refused  = "refused"
	provider = "authenticationProviders=" + authtest.Provider
)

func must[T any](value T, err error) T { return authtest.Must(value, err) }

func start(t *testing.T, settings ...string) *broker.Broker {
	t.Helper()
	return startWith(t, broker.Config{Settings: authtest.Settings(settings...)})
}

func startWith(t *testing.T, config broker.Config) *broker.Broker {
	t.Helper()
	b := must(broker.Start(t.Context(), config))
	t.Cleanup(func() { must(0, b.Close()) })
	return b
}

// roleAt learns who the broker takes the client for from the reason for which it does not list the tenants.
func roleAt(url string, header http.Header, config *tls.Config) string {
	status, reason := authtest.Request{
		Method: http.MethodGet,
		URL:    url + "/admin/v2/tenants",
		Header: header,
		TLS:    config,
	}.Do()
	_, role, isKnown := strings.Cut(reason, "clientAppId [")
	role, _, _ = strings.Cut(role, "] about")
	switch {
	case isKnown:
		return role
	case status == http.StatusOK:
		return "root"
	case status == http.StatusUnauthorized || status == 0:
		return refused
	}
	return fmt.Sprint(status, reason)
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func expectRoles(t *testing.T, b *broker.Broker, want string, tokens map[string]string) {
	t.Helper()
	for name, token := range tokens {
		if got := roleAt(b.AdminURL(), bearer(token), nil); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func sign(method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
	return must(jwt.NewWithClaims(method, claims).SignedString(key))
}

func ago(seconds int64) int64 { return time.Now().Unix() - seconds }

func TestTokensUnderASecretKey(t *testing.T) {
	// A bad token does not pass for none.
	b := start(t, "anonymousUserRole=guest", "tokenAllowedClockSkewSeconds=300")
	root := jwt.MapClaims{"sub": "root"}
	expectRoles(
		t,
		b,
		"ann",
		map[string]string{
			"plain":           authtest.Token("ann"),
			"within the skew": authtest.Token("ann", jwt.MapClaims{"exp": ago(10)}),
		},
	)
	parts := strings.Split(authtest.Token("ann"), ".")
	stolen := strings.Split(authtest.Token("root"), ".")
	expectRoles(t, b, refused, map[string]string{
		"expired":          authtest.Token("root", jwt.MapClaims{"exp": ago(400)}),
		"expired in 1970":  authtest.Token("root", jwt.MapClaims{"exp": 0}),
		"malformed expiry": authtest.Token("root", jwt.MapClaims{"exp": "never"}),
		"not yet valid":    authtest.Token("root", jwt.MapClaims{"nbf": ago(-400)}),
		"wrongly signed":   sign(jwt.SigningMethodHS256, []byte(strings.ToUpper(authtest.Secret)), root),
		"alg none":         sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, root),
		"other claims":     parts[0] + "." + stolen[1] + "." + parts[2],
		"no signature":     stolen[0] + "." + stolen[1] + ".",
		"no role":          authtest.Token(""),
		"not a token":      "root",
	})
	if got := roleAt(b.AdminURL(), nil, nil); got != "guest" {
		t.Errorf("without credentials: %q", got)
	}
}

func TestTokensUnderAKeyPair(t *testing.T) {
	root := jwt.MapClaims{"sub": "root"}
	for _, algorithm := range []tokens.Algorithm{"RS256", "ES256", "ES512"} {
		private, public, err := tokens.NewKeyPair(algorithm)
		other, _, otherErr := tokens.NewKeyPair(algorithm)
		must(0, errors.Join(err, otherErr))
		method := jwt.GetSigningMethod(string(algorithm))
		b := start(t, "tokenSecretKey=", "tokenPublicKey=data:;base64,"+base64.StdEncoding.EncodeToString(public),
			"tokenPublicAlg="+string(algorithm))
		expectRoles(
			t,
			b,
			"root",
			map[string]string{"plain": sign(method, must(x509.ParsePKCS8PrivateKey(private)), root)},
		)
		expectRoles(t, b, refused, map[string]string{
			"another key":                sign(method, must(x509.ParsePKCS8PrivateKey(other)), root),
			"the public key as a secret": sign(jwt.SigningMethodHS256, public, root),
			"alg none":                   sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, root),
		})
	}
}

func TestATokensAudienceAndRoleClaim(t *testing.T) {
	b := start(t, "tokenSettingPrefix=my_", "my_tokenSecretKey=data:,"+authtest.Secret, "my_tokenAudienceClaim=aud",
		"my_tokenAudience=here", "my_tokenAuthClaim=roles")
	token := func(audience, roles any) string {
		return authtest.Token("root", jwt.MapClaims{"aud": audience, "roles": roles})
	}
	expectRoles(
		t,
		b,
		"ann",
		map[string]string{
			"texts": token("here", "ann"),
			"lists": token([]string{"there", "here"}, []string{"ann", "root"}),
		},
	)
	expectRoles(
		t,
		b,
		refused,
		map[string]string{
			"elsewhere": token("there", "ann"),
			"nowhere":   token(nil, "ann"),
			"no role":   token("here", nil),
			"a number":  token("here", 7),
		},
	)
}

func TestPasswords(t *testing.T) {
	// The first two are by openssl passwd -apr1.
	file := authtest.File(
		t,
		"\uFEFF# users\r\nann:$apr1$nbDysqdh$HvExVbPDNWcc2XlKVmtrh/\r\nlong:$apr1$fRqFA9cO$kNvXt.UMgB079lAzr2fd3.\n\nbob:"+string(
			must(bcrypt.GenerateFromPassword([]byte("a:b"), bcrypt.MinCost)),
		),
	)
	b := start(t, provider+"Token,"+authtest.Provider+"Basic", "basicAuthConf=file://"+file)
	for credentials, want := range map[string]string{
		"ann:sesame": "ann", "long:more than sixteen bytes, and ünicode": "long", "bob:a:b": "bob",
		"ann:sesam": refused, "ann:": refused, "bob:sesame": refused, "root:a:b": refused, "root:sesame": refused, ":": refused,
	} {
		if got := roleAt(
			b.AdminURL(),
			http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))}},
			nil,
		); got != want {
			t.Errorf("%s: got %q, want %q", credentials, got, want)
		}
	}
	expectRoles(t, b, "ann", map[string]string{"beside a token": authtest.Token("ann")})
}

func withTLS(t *testing.T, authority *authtest.Certificate, others ...string) []string {
	t.Helper()
	own := authtest.Issue(t, "broker", authority, time.Hour)
	return append([]string{
		"brokerServicePortTls=0",
		"webServicePortTls=0",
		"tlsCertificateFilePath=" + own.File,
		"tlsKeyFilePath=" + own.KeyFile,
		"tlsTrustCertsFilePath=" + authority.File,
		provider + "Tls," + authtest.Provider + "Token",
	}, others...)
}

// canProduce gives up soon, because the client keeps trying after a refusal.
func canProduce(options pulsar.ClientOptions, patience time.Duration) bool {
	options.Logger = log.DefaultNopLogger()
	options.OperationTimeout = patience
	c := must(pulsar.NewClient(options))
	defer c.Close()
	producer, err := c.CreateProducer(pulsar.ProducerOptions{Topic: "t"})
	if err == nil {
		_, err = producer.Send(context.Background(), &pulsar.ProducerMessage{Payload: []byte("m")})
	}
	return err == nil
}

func TestOnlyACertificateFromTheAuthorityProvesARole(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	other := authtest.Issue(t, "authority", nil, time.Hour)
	for _, setting := range []string{"tlsAllowInsecureConnection=false", "tlsAllowInsecureConnection=true", "tlsRequireTrustedClientCertOnConnect=true"} {
		b := start(t, withTLS(t, authority, setting)...)
		for name, own := range map[string]*authtest.Certificate{
			"good": authtest.Issue(t, "root", authority, time.Hour), "foreign": authtest.Issue(t, "root", other, time.Hour),
			"self-signed": authtest.Issue(t, "root", nil, time.Hour), "expired": authtest.Issue(t, "root", authority, -time.Hour),
			"nameless": authtest.Issue(t, "", authority, time.Hour),
		} {
			want := refused
			patience := 200 * time.Millisecond
			if name == "good" {
				want = "root"
				patience = time.Minute
			}
			got := roleAt(b.AdminURLTLS(), nil, authority.Client(own))
			options := pulsar.ClientOptions{
				URL:            b.ServiceURLTLS(),
				TLSConfig:      authority.Client(own),
				Authentication: pulsar.NewAuthenticationTLS(own.File, own.KeyFile),
			}
			if produces := canProduce(options, patience); got != want || produces != (name == "good") {
				t.Errorf("%s, %s: got %q and %v", setting, name, got, produces)
			}
		}
		if got := roleAt(
			b.AdminURLTLS(), authtest.Bearer("ann"), authority.Client(nil),
		); (got == refused) != strings.HasPrefix(setting, "tlsRequire") {
			t.Errorf("%s, a token without a certificate: %q", setting, got)
		}
	}
}

func TestProtocolsAndCiphersAreRestricted(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	const allowed, other = tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
	for _, c := range []struct {
		setting, want string
		suite         uint16
	}{
		{"webServiceTlsProtocols=TLSv1.2", "ann", other}, {"webServiceTlsProtocols=TLSv1.3,TLSv1.1", refused, other},
		{"webServiceTlsCiphers=" + tls.CipherSuiteName(allowed), "ann", allowed}, {"webServiceTlsCiphers=" + tls.CipherSuiteName(allowed), refused, other},
	} {
		config := authority.Client(nil)
		config.MaxVersion = tls.VersionTLS12
		config.CipherSuites = []uint16{c.suite}
		if got := roleAt(
			start(t, withTLS(t, authority, c.setting)...).AdminURLTLS(), authtest.Bearer("ann"), config,
		); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnEmptyPlainPortLeavesOnlyTLS(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	dir := t.TempDir()
	b := startWith(
		t,
		broker.Config{
			Dir:      dir,
			Settings: authtest.Settings(withTLS(t, authority, "brokerServicePort=", "webServicePort=")...),
		},
	)
	guest := cli.Process{
		Args:   []string{"--embedded=" + dir, "produce", "t", "-m", "m"},
		Env:    []string{"PULSAR_HOME=" + dir},
		Stdout: io.Discard,
		Stderr: t.Output(),
	}
	if client.Run(t.Context(), guest) != 0 {
		t.Error("a guest was not let in")
	}
	options := pulsar.ClientOptions{
		URL:            b.ServiceURL(),
		Authentication: pulsar.NewAuthenticationToken(authtest.Token("root")),
	}
	if roleAt(b.AdminURL(), authtest.Bearer("root"), nil) != refused || canProduce(options, 200*time.Millisecond) {
		t.Error("the guests' ports let in a token")
	}
	for _, url := range []string{b.ServiceURLTLS(), b.AdminURLTLS()} {
		options.URL, options.TLSConfig = url, authority.Client(nil)
		if !canProduce(options, time.Minute) {
			t.Errorf("%s does not work", url)
		}
	}
}

func TestARenewedCertificateIsPickedUp(t *testing.T) {
	old := authtest.Issue(t, "old", nil, time.Hour)
	next := authtest.Issue(t, "next", nil, time.Hour)
	b := start(t, "webServicePortTls=0", "tlsCertificateFilePath="+old.File, "tlsKeyFilePath="+old.KeyFile,
		"tlsCertRefreshCheckDurationSec=1")
	must(0, errors.Join(os.Rename(next.File, old.File), os.Rename(next.KeyFile, old.KeyFile)))
	for deadline := time.Now().Add(time.Minute); roleAt(b.AdminURLTLS(), authtest.Bearer("ann"), next.Client(nil)) != "ann"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the old certificate stayed")
		}
	}
}

func TestAFunctionOfOnesOwn(t *testing.T) {
	b := startWith(t, broker.Config{
		Settings: authtest.Settings("authenticationEnabled="),
		Authenticate: func(_ context.Context, method, credentials string) (string, error) {
			if role, ok := strings.CutPrefix(credentials, "open sesame "); ok &&
				(method == "token" || method == "own") {
				return role, nil
			}
			return "root", errors.New("no")
		},
	})
	expectRoles(t, b, "ann", map[string]string{"its own": "open sesame ann", "the provider's": authtest.Token("ann")})
	expectRoles(t, b, refused, map[string]string{"neither's": "open barley root"})
	if got := roleAt(
		b.AdminURL(),
		http.Header{"X-Pulsar-Auth-Method-Name": {"own"}, "Authorization": {"open sesame ann"}},
		nil,
	); got != "ann" {
		t.Errorf("by a method of its own: %q", got)
	}
	if roleAt(b.AdminURL(), nil, nil) != refused ||
		!canProduce(
			pulsar.ClientOptions{
				URL:            b.ServiceURL(),
				Authentication: pulsar.NewAuthenticationToken("open sesame root"),
			},
			time.Minute,
		) {
		t.Error("nobody was let in, or the producer was not")
	}
}

func TestWhatCannotBeHonouredStopsTheStart(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	_, public, _ := tokens.NewKeyPair("ES256")
	publicKey := authtest.File(t, string(public))
	for _, c := range [][]string{
		{"authenticationProviders", "authenticationProviders="},
		{"com.example.Own", "authenticationProviders=com.example.Own"},
		{"tokenSecretKey or tokenPublicKey", "tokenSecretKey="},
		{"has 56 bits", "tokenSecretKey=data:,hunter2"},
		{"not a readable file", "tokenSecretKey=hunter2!"},
		{"not a readable file", "tokenSecretKey=" + strings.NewReplacer("_", "", "-", "", ".", "").Replace(os.TempDir()) + "/a/mistyped/path/that/is/valid/base64/and/long/enough"},
		{"no secret", "tokenSecretKey=" + publicKey},
		{"tokenPublicAlg", "tokenSecretKey=", "tokenPublicKey=" + publicKey},
		{"tokenAudienceClaim", "tokenAudience=here"},
		{"line 1", provider + "Basic", "basicAuthConf=data:,ann:hunter2"},
		{"tlsTrustCertsFilePath", provider + "Tls"},
		{"openIDAllowedAudiences", "authenticationProviders=org.apache.pulsar.broker.authentication.oidc.AuthenticationProviderOpenID"},
		{"athenzConfFilePath", provider + "Athenz", "athenzDomainNames=pulsar", "athenzConfFilePath=" + publicKey},
		{"no section PulsarBroker", provider + "Sasl", "saslJaasConfFilePath=" + publicKey},
		append([]string{"tlsKeyFilePath"}, withTLS(t, authority, "tlsKeyFilePath="+authority.KeyFile)...),
		append([]string{"tlsProtocols"}, withTLS(t, authority, "tlsProtocols=TLSv1.1")...),
		append([]string{"tlsCiphers"}, withTLS(t, authority, "tlsCiphers=TLS_RSA_WITH_RC4_128_SHA")...),
	} {
		b, err := broker.Start(t.Context(), broker.Config{Settings: authtest.Settings(c[1:]...)})
		if err == nil {
			must(0, b.Close())
		}
		if err == nil || !strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestSecretsAreNeitherShownNorLogged(t *testing.T) {
	var all bytes.Buffer
	passwords := "data:,ann:" + string(must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)))
	b := startWith(t, broker.Config{
		Logger: slog.New(slog.NewTextHandler(&all, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Settings: authtest.Settings(provider+"Token,"+authtest.Provider+"Basic",
			"basicAuthConf="+passwords, "brokerClientAuthenticationParameters=hunter2"),
	})
	expired := authtest.Token("ann", jwt.MapClaims{"exp": 1})
	var shown string
	for _, r := range []authtest.Request{
		{Method: http.MethodPost, URL: "/configuration/brokerClientAuthenticationParameters/hunter2", Header: authtest.Bearer("root")},
		{Method: http.MethodPost, URL: "/configuration/brokerClientAuthenticationParameters/hunter2?token=" + authtest.Token("ann")},
		{Method: http.MethodGet, URL: "/configuration/runtime", Header: authtest.Bearer("root")},
		{Method: http.MethodGet, URL: "/configuration/values", Header: authtest.Bearer("root")},
		{Method: http.MethodGet, Header: bearer(expired)},
		{Method: http.MethodGet, Header: http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("ann:hunter2"))}}},
	} {
		r.URL = b.AdminURL() + "/admin/v2/brokers" + r.URL
		_, text := r.Do()
		shown += text
	}
	must(0, b.Close())
	shown += all.String()
	for _, secret := range []string{"hunter2", authtest.Secret, "$2a$", expired, authtest.Token("ann")} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q is in:\n%s", secret, shown)
		}
	}
	for _, want := range []string{`"tokenSecretKey":"********"`, "token is expired", "role=ann"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in:\n%s", want, shown)
		}
	}
}
