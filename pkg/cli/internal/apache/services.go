package apache

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

// Service is one that bin/pulsar runs.
type Service struct {
	Name string
	// class is its main class, by which its process is known.
	class string
	// Its settings are in the file that one of confFlags names, else confVariable, else conf/confFile.
	confFlags              []string
	confVariable, confFile string
	// hostKey is the setting for the address that it binds to.
	hostKey string
	ports   []port
}

type port struct {
	// usual is the port if the file lacks the key. A key with an empty value closes it.
	key, usual string
	ask        question
}

// Services lists them.
func Services() []Service {
	zooKeeper := func(name, variable, file, usual string) Service {
		return Service{name, "org.apache.zookeeper.server.", nil, variable, file, "clientPortAddress",
			[]port{{"clientPort", usual, askZooKeeper}, {"secureClientPort", "", askTLS}}}
	}
	web := func(path string) []port {
		return []port{{"webServicePort", "8080", askHTTP(path)}, {"webServicePortTls", "", askTLS}}
	}
	return []Service{
		{
			"broker",
			"PulsarBrokerStarter",
			[]string{"-c", "--broker-conf"},
			"PULSAR_BROKER_CONF",
			"broker.conf",
			"bindAddress",
			append(web("/admin/v2/brokers/ready"),
				port{"brokerServicePort", "", nil}, port{"brokerServicePortTls", "", nil}),
		},
		{
			"bookie",
			"org.apache.bookkeeper.server.Main",
			[]string{"-c", "--conf"},
			"PULSAR_BOOKKEEPER_CONF",
			"bookkeeper.conf",
			"",
			[]port{{"bookiePort", "3181", askBookie}},
		},
		zooKeeper("zookeeper", "PULSAR_ZK_CONF", "zookeeper.conf", "2181"),
		zooKeeper("configuration-store", "PULSAR_CONFIGURATION_STORE_CONF", "global_zookeeper.conf", "2184"),
		zooKeeper("global-zookeeper", "PULSAR_GLOBAL_ZK_CONF", "global_zookeeper.conf", "2184"),
		{"proxy", "ProxyServiceStarter", []string{"-c", "--config"}, "PULSAR_PROXY_CONF", "proxy.conf", "bindAddress",
			append(web("/status.html"), port{"servicePort", "", nil}, port{"servicePortTls", "", nil})},
		{
			"websocket",
			"WebSocketServiceStarter",
			nil,
			"PULSAR_WEBSOCKET_CONF",
			"websocket.conf",
			"bindAddress",
			web("/status.html"),
		},
		{
			"functions-worker",
			"FunctionWorkerStarter",
			[]string{"-c", "--conf"},
			"PULSAR_WORKER_CONF",
			"functions_worker.yml",
			"",
			[]port{{"workerPort", "6750", askHTTP("/version")}, {"workerPortTls", "", askTLS}},
		},
		{"autorecovery", "AutoRecoveryMain", nil, "PULSAR_BOOKKEEPER_CONF", "bookkeeper.conf", "", nil},
	}
}

// ServiceNamed returns false if there is none.
func ServiceNamed(name string) (Service, bool) {
	all := Services()
	if at := slices.IndexFunc(all, func(s Service) bool { return s.Name == name }); at >= 0 {
		return all[at], true
	}
	return Service{}, false
}

// Endpoints returns where a service will listen, if it is started with these arguments.
// A port of 0 cannot be known, and is left out.
func (i *Installation) Endpoints(s Service, args []string) (all []Endpoint, err error) {
	settings, err := i.settings(s, args)
	if err != nil {
		return nil, err
	}
	host := settings[s.hostKey]
	if s.Name == "bookie" && settings["listeningInterface"] != "" {
		host = cmp.Or(settings["advertisedAddress"], addressOf(settings["listeningInterface"]))
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	for _, p := range s.ports {
		number, isSet := settings[p.key]
		if !isSet {
			number = p.usual
		}
		// The worker's shipped file has a port for TLS, and a switch that leaves it closed.
		if isClosed := p.key == "workerPortTls" &&
			settings["tlsEnabled"] != "true"; number != "" && number != "0" &&
			!isClosed {
			all = append(all, Endpoint{net.JoinHostPort(host, number), p.ask})
		}
	}
	return all, nil
}

func addressOf(device string) string {
	found, err := net.InterfaceByName(device)
	if err != nil {
		return ""
	}
	addresses, _ := found.Addrs() // Without one, the bookie will not start either.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil {
			return network.IP.String()
		}
	}
	return ""
}

func (i *Installation) settings(s Service, args []string) (settings map[string]string, err error) {
	path := i.Env.Get(s.confVariable)
	for at, arg := range args {
		if name, value, hasValue := strings.Cut(arg, "="); slices.Contains(s.confFlags, name) && hasValue {
			path = value
		} else if slices.Contains(s.confFlags, arg) && at+1 < len(args) {
			path = args[at+1]
		}
	}
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(i.dir, path) // bin/pulsar goes there first.
	}
	for _, dir := range []string{i.dir, i.Home} {
		if usual := filepath.Join(dir, "conf", s.confFile); path == "" && exists(usual) {
			path = usual
		}
	}
	switch {
	case path == "":
		return nil, nil
	case filepath.Ext(s.confFile) == ".yml":
		return readYAML(path)
	}
	return conffile.Read(path)
}

// readYAML returns the scalars at the top.
func readYAML(path string) (map[string]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var nodes map[string]yaml.Node
	if err := yaml.Unmarshal(data, &nodes); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	settings := map[string]string{}
	for key, node := range nodes {
		settings[key] = node.Value
		if node.ShortTag() == "!!null" {
			settings[key] = ""
		}
	}
	return settings, nil
}
