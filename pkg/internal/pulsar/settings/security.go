package settings

import (
	"errors"
	"maps"
	"reflect"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Security is the settings for TLS, authentication and authorization.
// The value of one that is tagged secret is never shown.
type Security struct {
	ServicePortTLS *int32 `key:"brokerServicePortTls" min:"0" max:"65535"`
	WebPortTLS     *int32 `key:"webServicePortTls" min:"0" max:"65535"`
	// These say that the protocol is served only with TLS, because its plain port was given as empty.
	ServiceTLSOnly, WebTLSOnly bool

	TLSEnabled         bool     `key:"tlsEnabled"`
	CertificateFile    string   `key:"tlsCertificateFilePath"`
	KeyFile            string   `key:"tlsKeyFilePath"`
	TrustFile          string   `key:"tlsTrustCertsFilePath"`
	RequireClientCert  bool     `key:"tlsRequireTrustedClientCertOnConnect"`
	AllowInsecure      bool     `key:"tlsAllowInsecureConnection"`
	CertRefreshSeconds int32    `key:"tlsCertRefreshCheckDurationSec" default:"300" min:"0"`
	Protocols          []string `key:"tlsProtocols"`
	Ciphers            []string `key:"tlsCiphers"`
	WebProtocols       []string `key:"webServiceTlsProtocols"`
	WebCiphers         []string `key:"webServiceTlsCiphers"`

	Authentication      bool     `key:"authenticationEnabled"`
	Providers           []string `key:"authenticationProviders"`
	AnonymousRole       string   `key:"anonymousUserRole"`
	RefreshSeconds      int32    `key:"authenticationRefreshCheckSeconds" default:"60" min:"1"`
	StrictAuthMethod    bool     `key:"strictAuthMethod"`
	AuthenticateMetrics bool     `key:"authenticateMetricsEndpoint"`

	Authorization bool `key:"authorizationEnabled"`
	WildcardRoles bool `key:"authorizationAllowWildcardsMatching"`

	TokenSettingPrefix string `key:"tokenSettingPrefix"`
	TokenSecretKey     string `key:"tokenSecretKey" secret:"true"`
	TokenPublicKey     string `key:"tokenPublicKey"`
	TokenPublicAlg     string `key:"tokenPublicAlg" default:"RS256"`
	TokenRoleClaim     string `key:"tokenAuthClaim" default:"sub"`
	TokenAudienceClaim string `key:"tokenAudienceClaim"`
	TokenAudience      string `key:"tokenAudience"`
	TokenSkewSeconds   int32  `key:"tokenAllowedClockSkewSeconds" min:"0"`

	Passwords string `key:"basicAuthConf" secret:"true"`

	OpenIDIssuers        []string `key:"openIDAllowedTokenIssuers"`
	OpenIDAudiences      []string `key:"openIDAllowedAudiences"`
	OpenIDRoleClaim      string   `key:"openIDRoleClaim" default:"sub"`
	OpenIDTrustFile      string   `key:"openIDTokenIssuerTrustCertsFilePath"`
	OpenIDRequireHTTPS   bool     `key:"openIDRequireIssuersUseHttps" default:"true"`
	OpenIDLeewaySeconds  int32    `key:"openIDAcceptedTimeLeewaySeconds" min:"0"`
	OpenIDRefreshSeconds int32    `key:"openIDCacheRefreshAfterWriteSeconds" default:"64800" min:"0"`
	OpenIDExpirySeconds  int32    `key:"openIDCacheExpirationSeconds" default:"86400" min:"0"`
	OpenIDMissSeconds    int32    `key:"openIDKeyIdCacheMissRefreshSeconds" default:"300" min:"0"`
	OpenIDConnectMillis  int32    `key:"openIDHttpConnectionTimeoutMillis" default:"10000" min:"1"`
	OpenIDReadMillis     int32    `key:"openIDHttpReadTimeoutMillis" default:"10000" min:"1"`

	AthenzDomains []string `key:"athenzDomainNames"`
	AthenzConf    string   `key:"athenzConfFilePath"`

	JAASConf       string `key:"saslJaasConfFilePath"`
	JAASSection    string `key:"saslJaasServerSectionName" default:"PulsarBroker"`
	SASLAllowedIDs string `key:"saslJaasClientAllowedIds" default:".*pulsar.*"`
}

// hidden stands in for a secret.
const hidden = "********"

// HideSecrets covers the values of the settings that are tagged secret.
func HideSecrets(values map[string]string) {
	for field := range new(Broker).fields() {
		if key := field.Tag.Get("key"); field.Tag.Get("secret") != "" && values[key] != "" {
			values[key] = hidden
		}
	}
}

// guardKeys lists the settings that protect the broker.
func guardKeys() []string {
	keys := []string{
		"superUserRoles",
		"brokerClientTlsEnabled",
		"tlsHostnameVerificationEnabled",
		"encryptionRequireOnProducer",
	}
	for field := range reflect.TypeFor[Security]().Fields() {
		keys = append(keys, field.Tag.Get("key"))
	}
	return keys
}

// misspelledGuard returns the one of the guards that an unknown key is a slip for, or "".
func misspelledGuard(key string, guards []string) (nearest string) {
	const mostSlips = 2
	word := strings.ToLower(key)
	for _, separator := range []string{"_", "-", "."} {
		word = strings.ReplaceAll(word, separator, "")
	}
	least := mostSlips + 1
	for _, known := range guards {
		if max(len(word)-len(known), len(known)-len(word)) >= least {
			continue // That alone is too many slips.
		}
		if slips := names.Distance(word, strings.ToLower(known)); slips < least {
			nearest = known
			least = slips
		}
	}
	return nearest
}

// withoutTokenPrefix puts the values under tokenSettingPrefix in the place of the token provider's usual ones.
func withoutTokenPrefix(values map[string]string) map[string]string {
	prefix := strings.TrimSpace(values["tokenSettingPrefix"])
	if prefix == "" {
		return values
	}
	values = maps.Clone(values)
	for key := range strings.FieldsSeq(`tokenSecretKey tokenPublicKey tokenPublicAlg tokenAuthClaim tokenAudienceClaim
		tokenAudience tokenAllowedClockSkewSeconds`) {
		values[key] = values[prefix+key]
		delete(values, prefix+key)
	}
	return values
}

// settle notes which plain ports the values close, and refuses a setting that guards nothing without another.
func (s *Security) settle(values map[string]string) error {
	isEmptied := func(key string) bool { value, ok := values[key]; return ok && strings.TrimSpace(value) == "" }
	s.ServiceTLSOnly = s.ServiceTLSOnly || isEmptied("brokerServicePort")
	s.WebTLSOnly = s.WebTLSOnly || isEmptied("webServicePort")
	hasTLS := s.ServicePortTLS != nil || s.WebPortTLS != nil
	for _, c := range []struct {
		isBroken bool
		reason   string
	}{
		{s.Authorization && !s.Authentication, "authorizationEnabled: it needs authenticationEnabled=true"},
		{s.AuthenticateMetrics && !s.Authentication, "authenticateMetricsEndpoint: it needs authenticationEnabled=true"},
		{s.TLSEnabled && !hasTLS, "tlsEnabled: it needs brokerServicePortTls or webServicePortTls"},
		{s.RequireClientCert && !hasTLS, "tlsRequireTrustedClientCertOnConnect: it needs brokerServicePortTls or webServicePortTls"},
		{s.RequireClientCert && s.TrustFile == "", "tlsRequireTrustedClientCertOnConnect: it needs tlsTrustCertsFilePath"},
		{s.RequireClientCert && s.AllowInsecure, "tlsRequireTrustedClientCertOnConnect: tlsAllowInsecureConnection=true would undo it"},
		{s.ServicePortTLS != nil && (s.CertificateFile == "" || s.KeyFile == ""), "brokerServicePortTls: it needs tlsCertificateFilePath and tlsKeyFilePath"},
		{s.WebPortTLS != nil && (s.CertificateFile == "" || s.KeyFile == ""), "webServicePortTls: it needs tlsCertificateFilePath and tlsKeyFilePath"},
	} {
		if c.isBroken {
			return errors.New("setting " + c.reason)
		}
	}
	return nil
}
