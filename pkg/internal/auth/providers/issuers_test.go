package providers_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/AthenZ/athenz/libs/go/zmssvctoken"
	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/golang-jwt/jwt/v5"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/client"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// openIDIssuer stands in for an OpenID provider that has one key at a time.
type openIDIssuer struct {
	*httptest.Server
	key       atomic.Pointer[authtest.Certificate]
	requests  atomic.Int32
	settings  []string
	trustFile string
}

func startIssuer(t *testing.T) *openIDIssuer {
	t.Helper()
	i := new(openIDIssuer)
	own := authtest.Issue(t, "issuer", nil, time.Hour)
	i.key.Store(authtest.Issue(t, "first", nil, time.Hour))
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.requests.Add(1)
		if r.URL.Path == "/token" {
			_, _ = fmt.Fprintf(
				w,
				`{"access_token":%q}`,
				i.token(
					i.key.Load(),
					jwt.MapClaims{"role": r.PostFormValue("client_id"), "aud": r.PostFormValue("audience")},
				),
			)
			return
		} else if r.URL.Path != "/keys" {
			_, _ = fmt.Fprintf(
				w,
				`{"issuer":"https://%s","jwks_uri":"https://%[1]s/keys","token_endpoint":"https://%[1]s/token"}`,
				r.Host,
			)
			return
		}
		key := i.key.Load().Leaf
		text := base64.RawURLEncoding.EncodeToString
		point := key.RawSubjectPublicKeyInfo[len(key.RawSubjectPublicKeyInfo)-64:]
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"EC","crv":"P-256","kid":%q,"x":%q,"y":%q}]}`, key.Subject.CommonName,
			text(point[:32]), text(point[32:]))
	}))
	i.TLS = &tls.Config{Certificates: []tls.Certificate{own.Certificate}}
	i.StartTLS()
	t.Cleanup(i.Close)
	i.trustFile = own.File
	i.settings = []string{
		provider + "Token,org.apache.pulsar.broker.authentication.oidc.AuthenticationProviderOpenID",
		"openIDAllowedTokenIssuers=" + i.URL,
		"openIDAllowedAudiences=pulsar,other",
		"openIDTokenIssuerTrustCertsFilePath=" + own.File,
		"openIDRoleClaim=role",
	}
	return i
}

func (i *openIDIssuer) token(key *authtest.Certificate, changed jwt.MapClaims) string {
	claims := jwt.MapClaims{"iss": i.URL, "aud": "pulsar", "sub": "1", "role": "ann", "iat": ago(1), "exp": ago(-600)}
	maps.Copy(claims, changed)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["kid"] = key.Leaf.Subject.CommonName
	return must(token.SignedString(key.PrivateKey))
}

func TestOpenIDTokens(t *testing.T) {
	i := startIssuer(t)
	foreign := startIssuer(t)
	b := start(t, i.settings...)
	key := i.key.Load()
	expectRoles(t, b, "ann", map[string]string{
		"plain":                i.token(key, nil),
		"lists":                i.token(key, jwt.MapClaims{"aud": []string{"x", "other"}, "role": []string{"ann"}}),
		"the other provider's": authtest.Token("ann"),
	})
	claims := jwt.MapClaims{"iss": i.URL, "aud": "pulsar", "role": "ann", "exp": ago(-600)}
	expectRoles(t, b, refused, map[string]string{
		"expired": i.token(key, jwt.MapClaims{"exp": ago(5)}), "endless": i.token(key, jwt.MapClaims{"exp": nil}),
		"early": i.token(key, jwt.MapClaims{"nbf": ago(-60)}), "no role": i.token(key, jwt.MapClaims{"role": nil}),
		"elsewhere": i.token(key, jwt.MapClaims{"aud": "x"}), "nowhere": i.token(key, jwt.MapClaims{"aud": nil}),
		"another issuer": foreign.token(foreign.key.Load(), nil), "another key": i.token(foreign.key.Load(), nil),
		"an unknown key":             i.token(authtest.Issue(t, "unknown", nil, time.Hour), nil),
		"alg none":                   sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, claims),
		"the public key as a secret": sign(jwt.SigningMethodHS256, key.Leaf.RawSubjectPublicKeyInfo, claims),
	})
	if i.requests.Load() != 2 || foreign.requests.Load() != 0 {
		t.Errorf("the issuer was asked %d times, and the other one %d times",
			i.requests.Load(), foreign.requests.Load())
	}
}

func TestAnIssuersNewKeyTakesThePlaceOfTheOld(t *testing.T) {
	i := startIssuer(t)
	b := start(t, append(i.settings, "openIDKeyIdCacheMissRefreshSeconds=0")...)
	old := i.key.Load()
	expectRoles(t, b, "ann", map[string]string{"old": i.token(old, nil)})
	i.key.Store(authtest.Issue(t, "second", nil, time.Hour))
	expectRoles(t, b, "ann", map[string]string{"new": i.token(i.key.Load(), nil)})
	expectRoles(t, b, refused, map[string]string{"withdrawn": i.token(old, nil)})
}

// expectCommandsWork runs both commands, and the client with both kinds of lookup.
func expectCommandsWork(t *testing.T, b *broker.Broker, plugin, params string) {
	t.Helper()
	process := func(args ...string) cli.Process {
		return cli.Process{
			Args:   append(args, "--auth-plugin", plugin, "--auth-params", params),
			Env:    []string{"PULSAR_HOME=" + t.TempDir()},
			Stdout: io.Discard,
			Stderr: t.Output(),
		}
	}
	if codes := [...]int{
		admin.Run(t.Context(), process("--admin-url", b.AdminURL(), "tenants", "list")),
		client.Run(t.Context(), process("--url", b.ServiceURL(), "produce", "t", "-m", "m")),
		client.Run(t.Context(), process("--url", b.AdminURL(), "produce", "t", "-m", "m")),
	}; codes != [3]int{} {
		t.Errorf("%s: the exit codes are %v", plugin, codes)
	}
}

func TestTheCommandsGetTheirTokensFromTheIssuer(t *testing.T) {
	i := startIssuer(t)
	expectCommandsWork(
		t,
		start(t, i.settings...),
		"oauth2",
		fmt.Sprintf(`{"issuerUrl":%q,"audience":"pulsar","trustCertsFilePath":%q,"privateKey":%q}`,
			i.URL, i.trustFile, `data:application/json,{"client_id":"root","client_secret":"s"}`),
	)
}

func TestAthenzRoleTokens(t *testing.T) {
	key := authtest.Issue(t, "zts", nil, time.Hour)
	keyPEM := func(c *authtest.Certificate) []byte { return must(os.ReadFile(c.KeyFile)) }
	token := func(signer *authtest.Certificate, replacements ...string) string {
		text := strings.NewReplacer(append(replacements, "NOW", fmt.Sprint(ago(0)), "LATER", fmt.Sprint(ago(-7200)))...).
			Replace("v=Z1;d=pulsar;r=clients;p=shop.orders;h=zts;a=1;t=NOW;e=LATER;k=0")
		return text + ";s=" + must(must(zmssvctoken.NewSigner(keyPEM(signer))).Sign(text))
	}
	public := pem.EncodeToMemory(
		&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Leaf.PublicKey))},
	)
	conf := authtest.File(
		t,
		fmt.Sprintf(`{"ztsPublicKeys":[{"id":"0","key":%q}]}`, new(zmssvctoken.YBase64).EncodeToString(public)),
	)
	b := start(t,
		provider+"Athenz", "athenzDomainNames=other,pulsar", "athenzConfFilePath="+conf, "superUserRoles=shop.orders")
	for name, given := range map[string]string{
		"good": token(key), "another key": token(authtest.Issue(t, "zts", nil, time.Hour)), "an unknown key": token(key, "k=0", "k=1"),
		"another domain": token(key, "d=pulsar", "d=shop"), "expired": token(key, "LATER", fmt.Sprint(ago(5))), "early": token(key, "NOW", fmt.Sprint(ago(-600))),
		"too long": token(key, "LATER", fmt.Sprint(ago(-40*86400))), "changed": strings.Replace(token(key, "orders", "guests"), "guests", "orders", 1),
		"extended": token(key, "orders", "guests") + ";p=shop.orders", "a service's token": token(key, "r=clients", "n=orders"),
	} {
		if got := roleAt(
			b.AdminURL(), http.Header{"Athenz-Role-Auth": {given}}, nil,
		); (got == "root") != (name == "good") ||
			got != "root" && got != refused {
			t.Errorf("%s: got %q", name, got)
		}
	}

	zts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"token":%q,"expiryTime":%d}`, token(key), ago(-7200))
	}))
	defer zts.Close()
	params := map[string]string{
		"ztsUrl":         zts.URL,
		"providerDomain": "pulsar",
		"tenantDomain":   "shop",
		"tenantService":  "orders",
		"privateKey":     "file://" + key.KeyFile,
	}
	expectCommandsWork(t, b, "athenz", string(must(json.Marshal(params))))
	if !canProduce(
		pulsar.ClientOptions{URL: b.ServiceURL(), Authentication: pulsar.NewAuthenticationAthenz(params)}, time.Minute,
	) {
		t.Error("pulsar-client-go was not let in")
	}
}
