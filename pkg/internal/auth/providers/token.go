package providers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/tokens"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func loadToken(s settings.Security) (auth.Provider, error) {
	if (s.TokenAudienceClaim == "") != (s.TokenAudience == "") {
		return auth.Provider{}, errors.New("settings tokenAudienceClaim and tokenAudience: each needs the other")
	}
	key, err := verifyingKey(s)
	return auth.Provider{
		Method: auth.MethodToken,
		Verify: func(_ context.Context, given auth.Credentials) (auth.Identity, error) {
			claims, expires, err := key.Verify(strings.TrimSpace(given.Data), seconds(s.TokenSkewSeconds))
			if err == nil && s.TokenAudience != "" &&
				!slices.Contains(claims.Texts(s.TokenAudienceClaim), s.TokenAudience) {
				err = errors.New("the token is for another audience")
			}
			return auth.Identity{Role: claims.First(s.TokenRoleClaim), Expires: expires}, err
		},
	}, err
}

// verifyingKey prefers the secret key, as Pulsar does.
func verifyingKey(s settings.Security) (key tokens.Key, err error) {
	setting := "tokenSecretKey"
	where := s.TokenSecretKey
	parse := tokens.SecretKey
	if where == "" {
		setting = "tokenPublicKey"
		where = s.TokenPublicKey
		parse = tokens.PublicKey
	}
	if where == "" {
		return key, errors.New("AuthenticationProviderToken needs the setting tokenSecretKey or tokenPublicKey")
	}
	data, err := source.Read(where)
	if err == nil {
		key, err = parse(data)
	}
	if err == nil && s.TokenSecretKey == "" {
		setting, err = "tokenPublicAlg", key.Suits(tokens.Algorithm(strings.ToUpper(s.TokenPublicAlg)))
	}
	if err != nil {
		return key, fmt.Errorf("setting %s: %w", setting, err)
	}
	return key, nil
}
