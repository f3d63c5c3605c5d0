// Package athenz signs and reads Athenz's tokens: fields such as d=DOMAIN with semicolons between them,
// and last ;s=SIGNATURE.
//
// Athenz's own Go package for this links its generated clients and Kubernetes' types, which every start would pay for.
// The tests check both directions against it.
package athenz

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func encoding() *base64.Encoding {
	return base64.NewEncoding("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._").WithPadding('-')
}

// Keys are the token service's public ones, by id.
type Keys map[string]crypto.PublicKey

// ParseKeys reads an athenz.conf.
func ParseKeys(conf []byte) (Keys, error) {
	var parsed struct {
		Keys []struct{ ID, Key string } `json:"ztsPublicKeys"`
	}
	if err := json.Unmarshal(conf, &parsed); err != nil || len(parsed.Keys) == 0 {
		return nil, errors.New("it is not JSON with a list ztsPublicKeys")
	}
	keys := Keys{}
	for _, key := range parsed.Keys {
		text, err := encoding().DecodeString(key.Key)
		if block, _ := pem.Decode(text); err == nil && block != nil {
			keys[key.ID], err = x509.ParsePKIXPublicKey(block.Bytes)
		}
		if err != nil || keys[key.ID] == nil {
			return nil, fmt.Errorf("its key %q is not a public key in PEM, in Athenz's base64", key.ID)
		}
	}
	return keys, nil
}

// Fields are what a token says, by their one-letter names.
type Fields map[string]string

// Time is that of a field, or the epoch if that is missing or malformed.
func (f Fields) Time(name string) time.Time {
	unix, _ := strconv.ParseUint(f[name], 10, 40) // What is too large stays far in the future.
	return time.Unix(int64(unix), 0)
}

// Verify returns the fields of a token that one of the keys has signed.
func (k Keys) Verify(token string) (Fields, error) {
	signed, text, _ := strings.Cut(token, ";s=")
	fields := Fields{}
	for field := range strings.SplitSeq(signed, ";") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	signature, err := encoding().DecodeString(text)
	digest := sha256.Sum256([]byte(signed))
	isSigned := false
	switch key := k[fields["k"]].(type) {
	case *rsa.PublicKey:
		isSigned = rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
	case *ecdsa.PublicKey:
		isSigned = ecdsa.VerifyASN1(key, digest[:], signature)
	}
	if err != nil || !isSigned {
		return nil, errors.New("the token is not signed by a key of the token service")
	}
	return fields, nil
}

// ServiceToken is what a service shows to the token service to get a role token.
func ServiceToken(domain, service, keyID string, keyPEM []byte) (string, error) {
	key, err := parsePrivateKey(keyPEM)
	if err != nil {
		return "", err
	}
	now := time.Now()
	signed := fmt.Sprintf("v=S1;d=%s;n=%s;k=%s;a=%s;t=%d;e=%d",
		domain, service, keyID, rand.Text(), now.Unix(), now.Add(time.Hour).Unix())
	signature, err := crypto.SignMessage(key, rand.Reader, []byte(signed), crypto.SHA256)
	return signed + ";s=" + encoding().EncodeToString(signature), err
}

func parsePrivateKey(rest []byte) (crypto.Signer, error) {
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "PRIVATE KEY":
			if key, _ := x509.ParsePKCS8PrivateKey(block.Bytes); key != nil {
				if signer, ok := key.(crypto.Signer); ok {
					return signer, nil
				}
			}
		}
	}
	return nil, errors.New("it is not a private key in PEM")
}
