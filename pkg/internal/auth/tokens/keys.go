// Package tokens makes and checks JSON Web Tokens and their keys, in the forms that Pulsar's tokens tool has.
package tokens

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
)

// Algorithm is a way to sign, such as HS256.
type Algorithm string

// Algorithms lists them.
func Algorithms() []Algorithm {
	return []Algorithm{
		"HS256",
		"HS384",
		"HS512",
		"RS256",
		"RS384",
		"RS512",
		"ES256",
		"ES384",
		"ES512",
		"PS256",
		"PS384",
		"PS512",
	}
}

func (a Algorithm) family() string { return string(a[:2]) }

func (a Algorithm) bits() int {
	bits, _ := strconv.Atoi(string(a[2:])) // Each of Algorithms ends in a number.
	return bits
}

// keyBits is the least size of its key.
func (a Algorithm) keyBits() int {
	switch {
	case a.family() == "RS" || a.family() == "PS":
		return a.bits() * 8
	case a == "ES512":
		return 521
	}
	return a.bits()
}

// NewSecretKey returns random bytes.
func NewSecretKey(a Algorithm) ([]byte, error) {
	if a.family() != "HS" {
		return nil, fmt.Errorf("%s signs with a key pair, not with a secret key", a)
	}
	key := make([]byte, a.bits()/8)
	_, err := rand.Read(key)
	return key, err
}

// NewKeyPair returns the private key as PKCS #8 and the public one as X.509, both in DER.
func NewKeyPair(a Algorithm) (private, public []byte, err error) {
	var key crypto.Signer
	switch a.family() {
	case "HS":
		err = fmt.Errorf("%s signs with a secret key, not with a key pair", a)
	case "ES":
		key, err = ecdsa.GenerateKey(
			map[int]elliptic.Curve{256: elliptic.P256(), 384: elliptic.P384(), 512: elliptic.P521()}[a.bits()],
			rand.Reader,
		)
	default:
		key, err = rsa.GenerateKey(rand.Reader, a.keyBits())
	}
	if err != nil {
		return nil, nil, err
	}
	private, err = x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	public, err = x509.MarshalPKIXPublicKey(key.Public())
	return private, public, err
}

// Key signs or verifies. The key alone decides which algorithms count, whatever a token's header says.
type Key struct {
	value any
	// algorithms has last the one that the key signs with.
	algorithms []Algorithm
}

// SecretKey refuses one that is short enough to be guessed.
func SecretKey(secret []byte) (Key, error) {
	if _, err := x509.ParsePKIXPublicKey(der(secret)); err == nil {
		return Key{}, errors.New("it is a public key, and so no secret")
	}
	return newKey(secret, len(secret)*8, "HS")
}

// PrivateKey reads PKCS #8, in DER or PEM.
func PrivateKey(data []byte) (Key, error) {
	key, err := x509.ParsePKCS8PrivateKey(der(data))
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return Key{}, errors.New("it is not a private key in PKCS #8 form")
	}
	return keyOfPair(key, signer.Public())
}

// PublicKey reads X.509, in DER or PEM.
func PublicKey(data []byte) (Key, error) {
	key, err := x509.ParsePKIXPublicKey(der(data))
	if err != nil {
		return Key{}, errors.New("it is not a public key in X.509 form")
	}
	return keyOfPair(key, key)
}

func der(data []byte) []byte {
	if block, _ := pem.Decode(source.Text(data)); block != nil {
		return block.Bytes
	}
	return data
}

func keyOfPair(value any, public crypto.PublicKey) (Key, error) {
	switch public := public.(type) {
	case *rsa.PublicKey:
		key, err := newKey(value, public.N.BitLen(), "RS")
		// Any of RSA's hashes goes with any key that is long enough for the first.
		key.algorithms = append([]Algorithm{"PS256", "PS384", "PS512", "RS384", "RS512"}, key.algorithms...)
		return key, err
	case *ecdsa.PublicKey:
		key, err := newKey(value, public.Params().BitSize, "ES")
		key.algorithms = key.algorithms[max(len(key.algorithms)-1, 0):]
		return key, err
	}
	return Key{}, errors.New("it is neither an RSA nor an ECDSA key")
}

func newKey(value any, bits int, family string) (Key, error) {
	fitting := slices.DeleteFunc(
		Algorithms(),
		func(a Algorithm) bool { return a.family() != family || a.keyBits() > bits },
	)
	if len(fitting) == 0 {
		return Key{}, fmt.Errorf("it has %d bits, and needs at least %d", bits, Algorithm(family+"256").keyBits())
	}
	return Key{value, fitting}, nil
}

// Suits fails if the key is not of the kind that the algorithm takes.
func (k Key) Suits(a Algorithm) error {
	isOfFamily := func(own Algorithm) bool { return strings.HasPrefix(string(a), own.family()) }
	if !slices.Contains(Algorithms(), a) || !slices.ContainsFunc(k.algorithms, isOfFamily) {
		return fmt.Errorf("the key is for %s, not for %s", k.signsWith(), a)
	}
	return nil
}

func (k Key) signsWith() Algorithm { return k.algorithms[len(k.algorithms)-1] }
