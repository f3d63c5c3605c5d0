package rest

import (
	"slices"
	"strings"
)

// SplitHosts gives each broker of a URL such as pulsar://a:6650,b:6650/path a URL of its own. It returns at least one.
func SplitHosts(address string) (all []string) {
	scheme, hosts, _ := strings.Cut(address, "://")
	hosts, path, hasPath := strings.Cut(hosts, "/")
	if hasPath {
		path = "/" + path
	}
	for host := range strings.SplitSeq(strings.ReplaceAll(hosts, ";", ","), ",") {
		one := scheme + "://" + strings.TrimSpace(host) + path
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all
}
