package connect

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
)

func tempFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func credentialsOf(t *testing.T, conf string, flags SecurityFlags) (login.Credentials, error) {
	t.Helper()
	file, err := readClientConf(tempFile(t, []byte(conf)))
	if err != nil {
		t.Fatal(err)
	}
	return (&Config{file: file, Stderr: io.Discard}).Credentials(flags)
}

func TestPluginsAndTheirParameters(t *testing.T) {
	const class = "org.apache.pulsar.client.impl.auth.Authentication"
	const token, pair = "token a.b.c  ", "tls  /c:1.pem /k.pem"
	for given, want := range map[[2]string]string{
		{"", "token:ignored"}:            "   ",
		{class + "Disabled", ""}:         "   ",
		{class + "Token", "token:a.b.c"}: token,
		{"token", "file:" + tempFile(t, []byte("\xff\xfea\x00.\x00b\x00.\x00c\x00\r\x00\n\x00"))}: token,
		{class + "Token", "a.b.c"}:             token,
		{class + "Token", `{"token":"a.b.c"}`}: token,
		{"token", "file://" + strings.ReplaceAll(tempFile(t, []byte("a.b.c\n")), " ", "%20")}: token,
		{class + "Basic", `{"userId":"ann","password":1234}`}:                                 "basic ann:1234  ",
		{class + "Tls", "tlsCertFile:/c:1.pem,tlsKeyFile:/k.pem"}:                             pair,
		{class + "Tls", `{"tlsCertFile":"/c:1.pem","tlsKeyFile":"/k.pem"}`}:                   pair,
	} {
		c, err := credentialsOf(t, "", SecurityFlags{AuthPlugin: given[0], AuthParams: given[1]})
		data, _ := c.Data(t.Context())
		if got := strings.Join([]string{c.Method, data, c.CertFile, c.KeyFile}, " "); got != want || err != nil {
			t.Errorf("%q gave %q and %v, want %q", given, got, err, want)
		}
	}
	for _, given := range [][2]string{
		{"token", ""}, {"token", "token:hunter2\nsecond"}, {"token", "file://" + t.TempDir() + "/absent"}, {"basic", `{"password":"hunter2"}`},
		{"token:hunter2", ""}, {"eyJ.hunter2", ""}, {"token", tempFile(t, []byte("hunter2"))},
		{"tls", "tlsCertFile:c.pem"}, {class + "KeyStoreTls", "keyStorePassword:hunter2"}, {class + "Sasl", ""},
		{"oauth2", `{"privateKey":"data:application/json,{hunter2"}`}, {"oauth2", `{"type":"device_code"}`}, {"athenz", `{"privateKey":"data:,hunter2"}`},
	} {
		if _, err := credentialsOf(t, "", SecurityFlags{AuthPlugin: given[0], AuthParams: given[1]}); err == nil ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave the error %v", given, err)
		}
	}
}

func TestTLSSettings(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := filepath.ToSlash(
		tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	)
	key := filepath.ToSlash(tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	marked := func(path string) string {
		return tempFile(t, append([]byte("\uFEFF"), authtest.Must(os.ReadFile(path))...))
	}
	authority := "tlsTrustCertsFilePath=" + cert + "\n"
	trust := authority + "tlsEnableHostnameVerification=false\n"

	// The client takes the server for a host that its certificate does not name.
	outcome := func(conf string, flags SecurityFlags) string {
		credentials, err := credentialsOf(t, conf, flags)
		if err != nil {
			return err.Error()
		}
		config, err := credentials.TLSConfig()
		if err != nil {
			return err.Error()
		}
		config.ServerName = "other.invalid"
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get(
			server.URL,
		)
		if err != nil {
			return err.Error()
		}
		_ = response.Body.Close()
		return response.Status
	}
	for _, c := range []struct {
		conf  string
		flags SecurityFlags
		want  string
	}{
		{"", SecurityFlags{}, "x509: "},
		{trust, SecurityFlags{}, "200 OK"},
		{authority, SecurityFlags{}, "not other.invalid"},
		{authority + "tlsEnableHostnameVerification=yes", SecurityFlags{}, "not other.invalid"},
		{"tlsEnableHostnameVerification=false", SecurityFlags{}, "x509: "},
		{trust + "tlsEnableHostnameVerification=true", SecurityFlags{}, "not other.invalid"},
		{trust + "tlsEnableHostnameVerification=true", SecurityFlags{VerifyHostname: new(false)}, "200 OK"},
		{"tlsAllowInsecureConnection=true", SecurityFlags{}, "200 OK"},
		{"tlsAllowInsecureConnection=true", SecurityFlags{AllowInsecure: new(false)}, "x509: "},
		{trust + "tlsCertificateFilePath=" + cert + "\ntlsKeyFilePath=" + key, SecurityFlags{}, "202 Accepted"},
		{trust, SecurityFlags{AuthPlugin: "tls", AuthParams: "tlsCertFile:" + cert + ",tlsKeyFile:" + key}, "202 Accepted"},
		{trust, SecurityFlags{TrustCertsFile: key}, "holds no PEM certificate"},
		{trust + "tlsProtocols=TLSv1.1", SecurityFlags{}, "allow no cipher suite"},
		{trust + "tlsProtocols=TLSv1.2, TLSv1.3", SecurityFlags{}, "200 OK"},
		{trust + "tlsCiphers=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", SecurityFlags{}, "handshake failure"}, // The server's key is RSA.
		{trust + "tlsCiphers=TLS_AES_256_GCM_SHA384", SecurityFlags{}, "the settings do not allow"},          // Go prefers the other two.
		{trust, SecurityFlags{TrustCertsFile: marked(cert), AuthPlugin: "tls", AuthParams: "tlsCertFile:" + marked(cert) + ", tlsKeyFile:" + marked(key)}, "202 Accepted"},
		{"useKeyStoreTls=true", SecurityFlags{}, "Java key stores"},
		{"sslFactoryPlugin=com.example.Factory", SecurityFlags{}, "cannot be loaded"},
	} {
		if got := outcome(c.conf, c.flags); !strings.Contains(got, c.want) {
			t.Errorf("%q with %+v gave %q, want %q", c.conf, c.flags, got, c.want)
		}
	}
}
