package connect

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// DataDirKey names, in the client.conf that 'pulsar-daemon run' writes, the data directory of its broker.
// That broker then takes the place of the home's own.
const DataDirKey = "brokerDataDir"

// proveOwner adds the data directory's token to the upload of a function, if that goes to the home's own broker.
// The broker takes it as leave to upload, and not as credentials.
func (c *Config) proveOwner(request *http.Request) {
	isUpload := request.Method != http.MethodGet && strings.HasPrefix(request.URL.Path, function.Root+"/")
	if !isUpload {
		return
	}
	dir := cmp.Or(c.Get(DataDirKey), c.Home.DataDir())
	_, isHeld, _ := datadir.Holder(dir) // A directory that cannot be read is another user's.
	endpoint, isAnnounced := datadir.ReadEndpoint(dir)
	if !isHeld || !isAnnounced {
		return
	}
	for _, address := range []string{endpoint.AdminURL, endpoint.AdminURLTLS} {
		own, err := url.Parse(address)
		if err != nil || own.Scheme != request.URL.Scheme || own.Port() != request.URL.Port() {
			continue
		}
		isLocalhost := request.URL.Hostname() == "localhost" && own.Hostname() == "127.0.0.1"
		if isLocalhost && own.Scheme == "http" {
			request.URL.Host = own.Host // The name also stands for ::1, where any other program may be listening.
		}
		if isLocalhost || own.Host == request.URL.Host {
			request.Header.Set(function.OwnerHeader, endpoint.Token)
		}
	}
}
