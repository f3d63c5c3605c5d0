package auth

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// CheckBrowser keeps a web page from using what its user's browser has: a way to the broker,
// a certificate or a saved password.
// A page that holds a token is a client like any other.
func (g *Guard) CheckBrowser(r *http.Request, who Identity) error {
	if who.Method != "" && who.Method != MethodTLS && who.Method != MethodBasic {
		return nil
	}
	if isCrossOrigin(r) {
		return api.Refuse(http.StatusForbidden, "The broker does not serve the web pages of other origins")
	}
	// A page whose own name has been pointed at the broker is not of another origin.
	// It cannot have the broker's certificate.
	if who.Method == "" && r.TLS == nil && isBrowser(r) && !g.isOwnName(r.Host) {
		return api.Refuse(
			http.StatusForbidden,
			"A browser must address the broker as localhost, by an IP address or by its advertisedAddress",
		)
	}
	return nil
}

func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	for _, header := range []string{"Origin", "Referer"} {
		if value := r.Header.Get(header); value != "" {
			page, err := url.Parse(value)
			return err != nil || !strings.EqualFold(page.Host, r.Host)
		}
	}
	return false
}

// isBrowser cannot rely on Sec-Fetch-Site, which is not sent to a plain http:// name. A page may change
// the values of Accept-Language and User-Agent, but cannot leave the former out.
func isBrowser(r *http.Request) bool {
	has := func(header string) bool { return len(r.Header.Values(header)) > 0 }
	// Python's websocket-client sends an Origin and no User-Agent.
	// A page has no say in a handshake's headers, and cannot add a key to a fetch.
	isBareHandshake := has("Sec-WebSocket-Key") && !has("User-Agent")
	if has("Origin") && !isBareHandshake || has("Sec-Fetch-Site") {
		return true
	}
	if has("Sec-Fetch-Mode") {
		return false // Node's fetch. A browser sends it only together with Sec-Fetch-Site, and a page cannot add it.
	}
	agent := r.UserAgent()
	return has("Accept-Language") || strings.HasPrefix(agent, "Mozilla/") && !strings.Contains(agent, "PowerShell/")
}

func (g *Guard) isOwnName(hostPort string) bool {
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host) != nil ||
		strings.EqualFold(host, g.Directory.Settings().AdvertisedAddress)
}
