package tokens

import (
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Sign makes a token, which never expires if that time is zero.
// As in Pulsar, it uses the strongest algorithm that the key allows.
func (k Key) Sign(subject string, expires time.Time, headers map[string]string) (string, error) {
	claims := struct {
		Subject string `json:"sub"`
		jwt.RegisteredClaims
	}{Subject: subject}
	if !expires.IsZero() {
		claims.ExpiresAt = jwt.NewNumericDate(expires)
	}
	token := jwt.NewWithClaims(jwt.GetSigningMethod(string(k.signsWith())), claims)
	delete(token.Header, "typ")
	for name, value := range headers {
		token.Header[name] = value
	}
	token.Header["alg"] = k.signsWith()
	return token.SignedString(k.value)
}

// Verify checks a token's signature and times.
// It returns the claims, and when the token expires, which is zero for never.
func (k Key) Verify(token string, leeway time.Duration) (claims Claims, expires time.Time, err error) {
	algorithms := make([]string, len(k.algorithms))
	for i, a := range k.algorithms {
		algorithms[i] = string(a)
	}
	all := jwt.MapClaims{}
	_, err = jwt.ParseWithClaims(token, all, func(*jwt.Token) (any, error) { return k.value, nil },
		jwt.WithValidMethods(algorithms), jwt.WithLeeway(leeway), jwt.WithJSONNumber())
	if err != nil {
		return nil, time.Time{}, err
	}
	if at, _ := all.GetExpirationTime(); at != nil { // The parser has refused a malformed one.
		expires = at.Add(leeway)
	}
	return Claims(all), expires, nil
}

// Claims is what a token says.
type Claims map[string]any

// Texts returns a claim that is a text or a list of texts.
func (c Claims) Texts(name string) (texts []string) {
	items, isList := c[name].([]any)
	if !isList {
		items = []any{c[name]}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// First returns the first of Texts, or "".
func (c Claims) First(name string) string {
	if texts := c.Texts(name); len(texts) > 0 {
		return texts[0]
	}
	return ""
}
