package client

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// stragglerPatience is how long the other brokers of a list may take after the first has answered.
const stragglerPatience = 200 * time.Millisecond

// reachable leaves out the brokers of a list that are down, unless all are. The library takes them in turn, for a lookup and
// then for the connection that a proxy's answer asks for, so behind proxies every second step would meet the same dead one.
func reachable(ctx context.Context, serviceURL string) string {
	all := addresses(serviceURL)
	if len(all) < 2 {
		return serviceURL
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	hurry := sync.OnceFunc(func() { time.AfterFunc(stragglerPatience, cancel) })
	hosts := make([]string, len(all))
	var dialers sync.WaitGroup
	for i, address := range all {
		dialers.Go(func() {
			u, err := url.Parse(address)
			if err != nil {
				return
			}
			port := cmp.Or(u.Port(), map[string]string{"pulsar": "6650", "pulsar+ssl": "6651", "http": "80", "https": "443"}[u.Scheme])
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), port)); err == nil {
				hosts[i], _ = u.Host, conn.Close()
				hurry()
			}
		})
	}
	dialers.Wait()
	up := strings.Fields(strings.Join(hosts, " "))
	if len(up) == 0 || len(up) == len(all) {
		return serviceURL
	}
	scheme, rest, _ := strings.Cut(serviceURL, "://")
	_, path, _ := strings.Cut(rest, "/")
	return scheme + "://" + strings.Join(up, ",") + "/" + path
}

func addresses(serviceURL string) (all []string) {
	scheme, rest, _ := strings.Cut(serviceURL, "://")
	hosts, _, _ := strings.Cut(rest, "/")
	for host := range strings.FieldsFuncSeq(hosts, func(r rune) bool { return r == ',' || r == ';' }) {
		if !slices.Contains(all, scheme+"://"+host) {
			all = append(all, scheme+"://"+host)
		}
	}
	return all
}
