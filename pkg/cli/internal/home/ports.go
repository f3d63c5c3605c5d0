package home

import (
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// OtherPortsFile exists if the daemon was last started on other addresses than the defaults.
// The flags and variables of that start are gone once it has stopped, so no setting would tell.
func (h Home) OtherPortsFile() string { return filepath.Join(h.DataDir(), "other-ports") }

// UsesDefaultPorts reports whether a broker with these settings answers at localhost:6650 and localhost:8080.
func UsesDefaultPorts(s *settings.Broker) bool {
	usual := settings.Default()
	hasUsualService := s.ServicePort == usual.ServicePort && !s.ServiceTLSOnly
	hasUsualWeb := s.WebPort == usual.WebPort && !s.WebTLSOnly
	return hasUsualService && hasUsualWeb && LocalHost(s) == "localhost"
}

// LocalHost is the host by which this machine reaches a broker with these settings.
func LocalHost(s *settings.Broker) string {
	ip := net.ParseIP(s.BindAddress)
	if ip.IsUnspecified() || ip.Equal(net.IPv4(127, 0, 0, 1)) {
		return "localhost"
	}
	return s.BindAddress
}

// WasOnOtherPorts reports whether OtherPortsFile is known to exist.
func (h Home) WasOnOtherPorts() bool {
	_, err := os.Stat(h.OtherPortsFile())
	return err == nil
}

// ListenSettings returns the daemon's settings for addresses and ports, and the defaults for all others,
// so that a mistake in those does not stop a command. A conf file that is another user's counts as empty.
func (h Home) ListenSettings() (*settings.Broker, error) {
	values, err := h.brokerValues("")
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	maps.DeleteFunc(values, func(key, _ string) bool {
		return !slices.Contains([]string{
			"bindAddress", "brokerServicePort", "webServicePort", "brokerServicePortTls", "webServicePortTls",
			"tlsCertificateFilePath", "tlsKeyFilePath",
		}, key)
	})
	s, _, err := settings.Default().With(values)
	return s, err
}
