// Package providers has the ways in which a client can prove its role, under the names of Pulsar's plugins.
package providers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Load returns those of authenticationProviders. files is nil if the broker has no port for TLS.
func Load(s settings.Security, files *certs.Files) ([]auth.Provider, error) {
	loaders := map[string]func(settings.Security) (auth.Provider, error){
		"AuthenticationProviderToken":       loadToken,
		"AuthenticationProviderBasic":       loadBasic,
		"AuthenticationProviderTls":         func(s settings.Security) (auth.Provider, error) { return loadTLS(s, files) },
		"oidc.AuthenticationProviderOpenID": loadOpenID,
		"AuthenticationProviderAthenz":      loadAthenz,
		"AuthenticationProviderSasl":        loadSASL,
	}
	var all []auth.Provider
	for _, class := range s.Providers {
		load, ok := loaders[strings.TrimPrefix(class, "org.apache.pulsar.broker.authentication.")]
		if !ok {
			return nil, fmt.Errorf(
				"setting authenticationProviders: %q is not one of Pulsar's own, and Java code cannot be loaded here",
				class,
			)
		}
		provider, err := load(s)
		if err != nil {
			return nil, err
		}
		all = append(all, provider)
	}
	return all, nil
}

// With returns a Load that adds a function of the user's own, unless that is nil.
func With(
	own func(ctx context.Context, method, credentials string) (string, error),
) func(settings.Security, *certs.Files) ([]auth.Provider, error) {
	return func(s settings.Security, files *certs.Files) ([]auth.Provider, error) {
		all, err := Load(s, files)
		if own == nil {
			return all, err
		}
		return append(
			all,
			auth.Provider{Verify: func(ctx context.Context, given auth.Credentials) (auth.Identity, error) {
				role, err := own(ctx, given.Method, given.Data)
				return auth.Identity{Role: role}, err
			}},
		), err
	}
}

// loadTLS verifies the chain itself, because the handshake does not with tlsAllowInsecureConnection.
func loadTLS(s settings.Security, files *certs.Files) (auth.Provider, error) {
	if files == nil || s.TrustFile == "" {
		return auth.Provider{}, errors.New(
			"AuthenticationProviderTls needs the setting tlsTrustCertsFilePath, and brokerServicePortTls or webServicePortTls",
		)
	}
	return auth.Provider{
		Method: auth.MethodTLS,
		Verify: func(_ context.Context, given auth.Credentials) (auth.Identity, error) {
			if err := files.VerifyClient(given.Certificates); err != nil {
				return auth.Identity{}, err
			}
			return auth.Identity{
				Role:    given.Certificates[0].Subject.CommonName,
				Expires: given.Certificates[0].NotAfter,
			}, nil
		},
	}, nil
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
