package messaging

import (
	"bytes"
	"crypto/ecdh"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"slices"
)

// Pulsar's Java client uses the ECIES of IEEE 1363a, which Go's library has only the parts of:
//
//	an ephemeral point | the data key XOR a stream | HMAC-SHA1 of that, and of an empty label's length
//
// KDF2 with SHA-1 makes the MAC's key and then the stream of the point and the shared secret.
const eciesMACKeySize = 16

// curveOf takes a curve's name or its parameters. Pulsar's manual has keys made with the latter, which crypto/x509
// refuses.
func curveOf(parameters []byte) (curve ecdh.Curve, scalarSize int) {
	for _, known := range []struct {
		curve  ecdh.Curve
		params *elliptic.CurveParams
		name   asn1.ObjectIdentifier
	}{
		{ecdh.P256(), elliptic.P256().Params(), asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}},
		{ecdh.P384(), elliptic.P384().Params(), asn1.ObjectIdentifier{1, 3, 132, 0, 34}},
		{ecdh.P521(), elliptic.P521().Params(), asn1.ObjectIdentifier{1, 3, 132, 0, 35}},
	} {
		var name asn1.ObjectIdentifier
		_, _ = asn1.Unmarshal(parameters, &name) // Parameters that are spelt out leave it empty.
		isSpeltOut := bytes.Contains(parameters, known.params.P.Bytes()) &&
			bytes.Contains(parameters, known.params.N.Bytes())
		if name.Equal(known.name) || isSpeltOut {
			return known.curve, (known.params.BitSize + 7) / 8
		}
	}
	return nil, 0
}

// parseCurvePublicKey returns nil for anything but a key on one of those curves.
func parseCurvePublicKey(der []byte) *ecdh.PublicKey {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Point     asn1.BitString
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil
	}
	curve, _ := curveOf(info.Algorithm.Parameters.FullBytes)
	if curve == nil {
		return nil
	}
	key, _ := curve.NewPublicKey(info.Point.Bytes) // A point that is not on the curve gives nil.
	return key
}

// parseCurvePrivateKey takes the form of SEC 1, bare or inside that of PKCS #8. It returns nil for anything else.
func parseCurvePrivateKey(der []byte) *ecdh.PrivateKey {
	var outer struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}
	if _, err := asn1.Unmarshal(der, &outer); err == nil {
		der = outer.Key
	}
	var inner struct {
		Version    int
		Scalar     []byte
		Parameters asn1.RawValue `asn1:"optional,explicit,tag:0"`
	}
	if _, err := asn1.Unmarshal(der, &inner); err != nil {
		return nil
	}
	parameters := outer.Algorithm.Parameters.FullBytes
	if parameters == nil {
		parameters = inner.Parameters.Bytes
	}
	curve, size := curveOf(parameters)
	if curve == nil || len(inner.Scalar) > size {
		return nil
	}
	padded := append(make([]byte, size-len(inner.Scalar)), inner.Scalar...)
	key, _ := curve.NewPrivateKey(padded) // A scalar that is out of range gives nil.
	return key
}

func eciesKeys(point, secret []byte, size int) (macKey, stream []byte) {
	var keys []byte
	for counter := uint32(1); len(keys) < eciesMACKeySize+size; counter++ {
		block := sha1.Sum(binary.BigEndian.AppendUint32(slices.Concat(point, secret), counter))
		keys = append(keys, block[:]...)
	}
	return keys[:eciesMACKeySize], keys[eciesMACKeySize:][:size]
}

func eciesMAC(key, encrypted []byte) []byte {
	mac := hmac.New(sha1.New, key)
	mac.Write(encrypted)
	mac.Write(make([]byte, 8))
	return mac.Sum(nil)
}

func eciesEncrypt(key *ecdh.PublicKey, plain []byte) ([]byte, error) {
	ephemeral, err := key.Curve().GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	secret, err := ephemeral.ECDH(key)
	if err != nil {
		return nil, err
	}
	point := ephemeral.PublicKey().Bytes()
	macKey, encrypted := eciesKeys(point, secret, len(plain))
	subtle.XORBytes(encrypted, encrypted, plain)
	return slices.Concat(point, encrypted, eciesMAC(macKey, encrypted)), nil
}

func eciesDecrypt(key *ecdh.PrivateKey, data []byte) ([]byte, error) {
	pointSize := len(key.PublicKey().Bytes())
	if len(data) < pointSize+sha1.Size {
		return nil, errNoKey
	}
	point := data[:pointSize]
	encrypted := data[pointSize : len(data)-sha1.Size]
	mac := data[len(data)-sha1.Size:]
	ephemeral, err := key.Curve().NewPublicKey(point)
	if err != nil {
		return nil, err
	}
	secret, err := key.ECDH(ephemeral)
	if err != nil {
		return nil, err
	}
	macKey, plain := eciesKeys(point, secret, len(encrypted))
	if !hmac.Equal(mac, eciesMAC(macKey, encrypted)) {
		return nil, errNoKey
	}
	subtle.XORBytes(plain, plain, encrypted)
	return plain, nil
}
