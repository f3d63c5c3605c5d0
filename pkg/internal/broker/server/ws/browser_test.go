package ws_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

func TestOnlyAHandshakeWithoutAUserAgentMaySendAnOriginUnderAnyName(t *testing.T) {
	const (
		upgrade = "Upgrade: websocket|Connection: Upgrade|Sec-WebSocket-Version: 13|Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==|"
		own     = "Origin: http://pulsar:8080|"
	)
	r := start(t, nil)
	for headers, want := range map[string]int{
		upgrade + own: http.StatusSwitchingProtocols, // Python's websocket-client

		upgrade + own + "User-Agent: Mozilla/5.0 Firefox/140.0|": http.StatusForbidden,
		upgrade + own + "User-Agent: another|":                   http.StatusForbidden,
		upgrade + own + "User-Agent: |":                          http.StatusForbidden,
		upgrade + own + "Accept-Language: en|":                   http.StatusForbidden,
		upgrade + own + "Sec-Fetch-Site: same-origin|":           http.StatusForbidden,
		upgrade + "Origin: http://page.test|":                    http.StatusForbidden,
		upgrade + "Origin: null|":                                http.StatusForbidden,
		own:                                                      http.StatusForbidden,
	} {
		// Go's client would add a User-Agent.
		conn := authtest.Must(net.Dial("tcp", strings.TrimPrefix(r.broker.AdminURL(), "http://")))
		authtest.Must(
			fmt.Fprint(
				conn,
				strings.ReplaceAll("GET "+producerOf+"t HTTP/1.1|Host: pulsar:8080|"+headers+"|", "|", "\r\n"),
			),
		)
		//nolint:bodyclose // The connection is closed.
		response := authtest.Must(http.ReadResponse(bufio.NewReader(conn), nil))
		authtest.Must(0, conn.Close())
		if response.StatusCode != want {
			t.Errorf("%s: %d, want %d", headers, response.StatusCode, want)
		}
	}
}
