package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/athenz"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// athenzToken gets a role token from Athenz's token service,
// for a service that has a certificate or else a registered key.
func athenzToken(params map[string]string) (*renewable, error) {
	keyFile := cmp.Or(params["privateKey"], params["privateKeyPath"])
	hasCertificate := params["x509CertChain"] != ""
	if params["ztsUrl"] == "" || params["providerDomain"] == "" || keyFile == "" ||
		!hasCertificate && (params["tenantDomain"] == "" || params["tenantService"] == "") {
		//nolint:staticcheck // It is a name.
		return nil, errors.New(
			"Athenz authentication needs the parameters ztsUrl, providerDomain and privateKey, " +
				"and either x509CertChain or both tenantDomain and tenantService",
		)
	}
	service, err := newIssuer(params["caCert"], params["x509CertChain"], keyFile)
	if err != nil {
		return nil, err
	}
	if params["ztsProxyUrl"] != "" {
		service.transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(params["ztsProxyUrl"]) }
	}
	base := strings.TrimSuffix(strings.TrimRight(params["ztsUrl"], "/"), "/zts/v1")
	address := base + "/zts/v1/domain/" + url.PathEscape(
		params["providerDomain"],
	) + "/token?minExpiryTime=7200&maxExpiryTime=86400"
	return &renewable{fetch: func(ctx context.Context) (string, time.Duration, error) {
		header := http.Header{}
		if !hasCertificate {
			key, err := source.ReadText(keyFile)
			var proof string
			if err == nil {
				proof, err = athenz.ServiceToken(params["tenantDomain"],
					params["tenantService"], cmp.Or(params["keyId"], "0"), key)
			}
			if err != nil {
				return "", 0, fmt.Errorf("the parameter privateKey: %w", err)
			}
			header.Set(cmp.Or(params["principalHeader"], "Athenz-Principal-Auth"), proof)
		}
		var answer struct {
			Token      string
			ExpiryTime int64
		}
		if err := service.ask(ctx, address, header, nil, &answer); err != nil {
			return "", 0, fmt.Errorf("get an Athenz role token: %w", err)
		}
		return answer.Token, time.Until(time.Unix(answer.ExpiryTime, 0)), nil
	}}, nil
}
