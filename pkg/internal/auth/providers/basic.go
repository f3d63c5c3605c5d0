package providers

import (
	"context"
	"crypto/md5"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const (
	apr1Prefix = "$apr1$"
	// maxPassword is htpasswd's limit. It also bounds what a stranger can make the broker hash.
	maxPassword = 256
)

func loadBasic(s settings.Security) (auth.Provider, error) {
	if s.Passwords == "" {
		return auth.Provider{}, errors.New("AuthenticationProviderBasic needs the setting basicAuthConf")
	}
	hashes, err := readPasswords(s.Passwords)
	if err != nil {
		return auth.Provider{}, fmt.Errorf("setting basicAuthConf: %w", err)
	}
	var decoy string // An unknown user takes as long as a known one.
	for _, hash := range hashes {
		decoy = max(decoy, hash)
	}
	return auth.Provider{
		Method: auth.MethodBasic,
		Verify: func(_ context.Context, given auth.Credentials) (auth.Identity, error) {
			user, password, _ := strings.Cut(given.Data, ":")
			hash, isKnown := hashes[user]
			if !isKnown {
				hash = decoy
			}
			if len(password) > maxPassword || !isHashOf(password, hash) || !isKnown {
				return auth.Identity{}, errors.New("unknown user or invalid password")
			}
			return auth.Identity{Role: user}, nil
		},
	}, nil
}

// readPasswords reads what htpasswd writes, and returns the hashes by user.
func readPasswords(where string) (map[string]string, error) {
	data, err := source.ReadText(where)
	if err != nil {
		return nil, err
	}
	hashes := map[string]string{}
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		user, hash, _ := strings.Cut(line, ":")
		_, notBcrypt := bcrypt.Cost([]byte(hash))
		if user == "" || notBcrypt != nil && (!strings.HasPrefix(hash, apr1Prefix) || strings.Count(hash, "$") != 3) {
			return nil, fmt.Errorf("line %d is not user:hash, with a hash by htpasswd -m (MD5) or -B (bcrypt)", i+1)
		}
		hashes[user] = hash
	}
	if len(hashes) == 0 {
		return nil, errors.New("it lists no user")
	}
	return hashes, nil
}

func isHashOf(password, hash string) bool {
	rest, isMD5 := strings.CutPrefix(hash, apr1Prefix)
	if !isMD5 {
		return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
	}
	salt, want, _ := strings.Cut(rest, "$")
	return subtle.ConstantTimeCompare(apr1(password, salt), []byte(want)) == 1
}

// apr1 is the MD5 crypt of Apache's web server.
func apr1(password, salt string) (encoded []byte) {
	sum := func(parts ...string) string {
		digest := md5.Sum([]byte(strings.Join(parts, "")))
		return string(digest[:])
	}
	when := func(isSo bool, text, otherwise string) string {
		if isSo {
			return text
		}
		return otherwise
	}
	seed := password + apr1Prefix + salt + strings.Repeat(sum(password, salt, password), len(password)/md5.Size+1)[:len(password)]
	for bits := len(password); bits > 0; bits >>= 1 {
		seed += when(bits&1 == 1, "\x00", password[:1])
	}
	digest := sum(seed)
	for round := range 1000 {
		isOdd := round%2 == 1
		digest = sum(when(isOdd, password, digest),
			when(round%3 != 0, salt, ""), when(round%7 != 0, password, ""), when(isOdd, digest, password))
	}
	const digits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for _, group := range [][]int{{0, 6, 12}, {1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 5}, {11}} {
		value := 0
		for _, at := range group {
			value = value<<8 | int(digest[at])
		}
		for range len(group) + 1 {
			encoded = append(encoded, digits[value%64])
			value = value / 64
		}
	}
	return encoded
}
