package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// redirectError is a redirect that was not followed, so the request was not carried out.
type redirectError string

func (e redirectError) Error() string { return string(e) }

func refuseRedirect(format string, args ...any) error {
	return redirectError(fmt.Sprintf(format, args...))
}

// followRedirect goes to the broker that owns a topic.
// That is another host, from which net/http would hold the credentials back.
func followRedirect(next *http.Request, earlier []*http.Request) error {
	const most = 20
	first := earlier[0]
	if len(earlier) > most {
		return refuseRedirect("the request was redirected %d times, last to %s", most, next.URL.Host)
	}
	if next.Method != first.Method {
		return refuseRedirect("the redirect to %s would turn the %s into a %s: use that address",
			next.URL.Redacted(), first.Method, next.Method)
	}
	if cmp.Or(first.Header.Get("Authorization"), first.Header.Get("X-Pulsar-Auth-Method-Name")) != "" {
		if err := CheckRedirect(next); err != nil {
			return err
		}
	}
	maps.Copy(next.Header, first.Header)
	return nil
}

// CheckRedirect refuses a request that a redirect has made, if credentials must not go with it.
func CheckRedirect(next *http.Request) error {
	if next.Response == nil {
		return nil
	}
	from := next.Response.Request.URL
	if from.Scheme == "https" && next.URL.Scheme != "https" {
		return refuseRedirect("the redirect to %s would send the credentials without TLS", next.URL.Host)
	}
	if next.URL.Host != from.Host && !isBrokersRedirect(next) {
		return refuseRedirect("the redirect to %s is not one between brokers, so the credentials are not sent there",
			next.URL.Host)
	}
	return nil
}

// isBrokersRedirect tells a broker that passes a call on from a gateway that sends its visitors to a login page.
// A broker answers 307 and keeps the call, though it leaves out the part of the path that a proxy has in front.
func isBrokersRedirect(next *http.Request) bool {
	path := next.URL.Path
	isCall := path == next.Response.Request.URL.Path ||
		strings.HasPrefix(path, "/admin/") || strings.HasPrefix(path, "/lookup/")
	return isCall && next.Response.StatusCode == http.StatusTemporaryRedirect
}
