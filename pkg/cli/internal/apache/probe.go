package apache

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

const probeTimeout = 3 * time.Second

// question returns nil if the service answers on the connection. Java's servers open their ports long before that.
type question func(net.Conn) error

// Endpoint is a port of a service.
type Endpoint struct {
	Address string
	// ask is nil if a connection is enough, because another port is asked.
	ask question
}

// IsTaken reports whether anything listens there.
func (e Endpoint) IsTaken(ctx context.Context) bool {
	return Endpoint{Address: e.Address}.Probe(ctx) == nil
}

// Probe returns why the service is not usable yet.
func (e Endpoint) Probe(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", e.Address)
	if err != nil {
		return err
	}
	if err = conn.SetDeadline(time.Now().Add(probeTimeout)); err == nil && e.ask != nil {
		err = e.ask(conn)
	}
	return errors.Join(err, conn.Close())
}

// askHTTP takes a refusal for an answer, since it has no credentials.
func askHTTP(path string) question {
	return func(conn net.Conn) error {
		request := &http.Request{Host: conn.RemoteAddr().String(), URL: &url.URL{Path: path}, Close: true}
		if err := request.Write(conn); err != nil {
			return err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		if err != nil {
			return err
		}
		if response.StatusCode >= http.StatusInternalServerError {
			err = fmt.Errorf("it answers %s", response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
}

// askTLS takes a handshake that fails for an answer, since it has no certificate and trusts none.
func askTLS(conn net.Conn) error {
	return unlessSilent(tls.Client(conn, &tls.Config{ServerName: "localhost"}).Handshake())
}

func unlessSilent(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

func exchange(conn net.Conn, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 1))
	return unlessSilent(err)
}

// askZooKeeper does not wait for a quorum, which the first member of an ensemble cannot have.
func askZooKeeper(conn net.Conn) error { return exchange(conn, []byte("srvr")) }

// askBookie reads an entry of a ledger that does not exist, in the second version of BookKeeper's protocol.
func askBookie(conn net.Conn) error {
	const size, version, readEntry = 20, 2, 2
	request := binary.BigEndian.AppendUint64([]byte{0, 0, 0, size, version, readEntry, 0, 0}, math.MaxInt64)
	return exchange(conn, binary.BigEndian.AppendUint64(request, 0))
}
