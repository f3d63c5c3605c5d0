package connect

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"

	"github.com/AthenZ/athenz/libs/go/zmssvctoken"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// headerOf returns the header that the credentials give to a request, or else the error.
func headerOf(c login.Credentials, name string) string {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	if err := c.Authenticate(request); err != nil {
		return err.Error()
	}
	return request.Header.Get(name)
}

func TestATokenFileIsReadForEachUse(t *testing.T) {
	file := authtest.File(t, "first\n")
	c := authtest.Must(credentialsOf(t, "", SecurityFlags{AuthPlugin: "token", AuthParams: "file://" + file}))
	authtest.Must(0, os.WriteFile(file, []byte("second\r\n"), 0o600))
	if got := headerOf(c, "Authorization"); got != "Bearer second" {
		t.Error(got)
	}
}

func TestOAuth2TokensAreKeptWhileTheyLast(t *testing.T) {
	var issued atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/realm/.well-known/openid-configuration":
			_, _ = fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		case r.PostFormValue("grant_type")+" "+r.PostFormValue("client_id")+" "+r.PostFormValue("client_secret") != "client_credentials app a&b":
			http.Error(
				w,
				`{"error":"invalid_client","error_description":"`+r.PostFormValue("client_secret")+`"}`,
				http.StatusUnauthorized,
			)
		default:
			_, _ = fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":%s}`, r.PostFormValue("audience"),
				issued.Add(1), r.PostFormValue("scope"))
		}
	}))
	defer issuer.Close()
	twice := func(secret, life string) string {
		key := authtest.File(t, `{"client_id":"app","client_secret":"`+secret+`"}`)
		c := authtest.Must(credentialsOf(t, "", SecurityFlags{
			AuthPlugin: "org.apache.pulsar.client.impl.auth.oauth2.AuthenticationOAuth2",
			AuthParams: fmt.Sprintf(`{"issuerUrl":"%s/realm/","privateKey":%q,"audience":"pulsar","scope":%q}`,
				issuer.URL, "file://"+key, life),
		}))
		return headerOf(c, "Authorization") + ", " + headerOf(c, "Authorization")
	}
	if got := twice(
		"a&b", "3600",
	) + ", " + twice("a&b", "0"); got != "Bearer pulsar-1, Bearer pulsar-1, Bearer pulsar-2, Bearer pulsar-3" {
		t.Error(got)
	}
	if got := twice("hunter2", "0"); !strings.Contains(got, `401 Unauthorized: "invalid_client"`) ||
		strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestAnAthenzServiceProvesItselfByKeyOrByCertificate(t *testing.T) {
	authority := authtest.Issue(t, "authority", nil, time.Hour)
	service := authtest.Issue(t, "shop.orders", authority, time.Hour)
	stranger := authtest.Issue(t, "stranger", nil, time.Hour)
	registered := pem.EncodeToMemory(
		&pem.Block{Type: "PUBLIC KEY", Bytes: authtest.Must(x509.MarshalPKIXPublicKey(service.Leaf.PublicKey))},
	)
	validator := authtest.Must(zmssvctoken.NewPubKeyTokenValidator(registered))
	zts := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var who string
		if proof, err := validator.Validate(r.Header.Get("Athenz-Principal-Auth")); err == nil {
			who = proof.PrincipalName() + " by key " + proof.KeyVersion
		} else if len(r.TLS.PeerCertificates) > 0 {
			who = r.TLS.PeerCertificates[0].Subject.CommonName + " by certificate"
		}
		if who == "" || r.URL.Path != "/zts/v1/domain/pulsar/token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = fmt.Fprintf(w, `{"token":%q,"expiryTime":%d}`, who, time.Now().Add(time.Hour).Unix())
	}))
	zts.TLS = &tls.Config{
		Certificates: []tls.Certificate{authtest.Issue(t, "zts", authority, time.Hour).Certificate},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: authority.Client(nil).RootCAs,
	}
	zts.StartTLS()
	defer zts.Close()
	const byKey = `"tenantDomain":"shop","tenantService":"orders","keyId":"v1","privateKey":%q`
	for params, want := range map[string]string{
		fmt.Sprintf(byKey, "file://"+service.KeyFile):                                    "shop.orders by key v1",
		fmt.Sprintf(byKey, stranger.KeyFile):                                             "401 Unauthorized",
		fmt.Sprintf(`"x509CertChain":%q,"privateKey":%q`, service.File, service.KeyFile): "shop.orders by certificate",
	} {
		c := authtest.Must(credentialsOf(t, "", SecurityFlags{
			AuthPlugin: "org.apache.pulsar.client.impl.auth.AuthenticationAthenz",
			AuthParams: fmt.Sprintf(`{"ztsUrl":%q,"providerDomain":"pulsar","caCert":%q,%s}`,
				zts.URL, authority.File, params),
		}))
		if got := headerOf(c, "Athenz-Role-Auth"); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", params, got, want)
		}
	}
}

func TestOAuth2DiscoveryFollowsRedirectsAndTheSecretDoesNot(t *testing.T) {
	routes := http.NewServeMux()
	names := func(endpoint string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, `{"token_endpoint":"http://%s%s"}`, r.Host, endpoint)
		}
	}
	routes.Handle("/.well-known/oauth-authorization-server/realm", names("/token"))
	routes.Handle("/old/.well-known/openid-configuration", http.RedirectHandler("/moved", http.StatusFound))
	routes.Handle("/moved", names("/token"))
	routes.Handle("/leaky/.well-known/openid-configuration", names("/onward"))
	routes.Handle("/onward", http.RedirectHandler("/token", http.StatusTemporaryRedirect))
	routes.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"access_token":"t"}`)
	})
	issuer := httptest.NewServer(routes)
	defer issuer.Close()
	key := authtest.File(t, `{"client_id":"app","client_secret":"s"}`)
	for _, c := range []struct{ path, wellKnown, want string }{
		{"/realm", "/.well-known/oauth-authorization-server", "Bearer t"},
		{"/old", "", "Bearer t"},
		{"/leaky", "", "307"},
	} {
		credentials := authtest.Must(credentialsOf(t, "", SecurityFlags{
			AuthPlugin: "org.apache.pulsar.client.impl.auth.oauth2.AuthenticationOAuth2",
			AuthParams: fmt.Sprintf(`{"issuerUrl":%q,"privateKey":%q,"wellKnownMetadataPath":%q}`,
				issuer.URL+c.path, "file://"+key, c.wellKnown),
		}))
		if got := headerOf(credentials, "Authorization"); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.path, got)
		}
	}
}
