package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/proxy"
)

// node is a cluster of one broker, which runs in a child process. Everyone reaches it through proxies,
// so its addresses stay the same whatever ports each process gets.
//
// One goroutine at a time starts, stops and asks the process. Any may use the proxies and the admin API.
type node struct {
	name   string
	config brokerConfig
	log    *os.File
	// onCrash is told if the process ends by itself.
	onCrash func(error)
	http    *http.Client

	// clients carries the loads, but for the Bulk producers; peers carries the other cluster's replicators.
	clients, bulk, peers, admin *proxy.Proxy

	process *child
	replies chan []byte
}

// newNode does not start the broker. The caller closes the node even after an error.
func newNode(name, dir string, settings map[string]string, onCrash func(error)) (*node, error) {
	n := &node{
		name:    name,
		config:  brokerConfig{Dir: filepath.Join(dir, name), Settings: settings},
		onCrash: onCrash,
		http:    &http.Client{Transport: &http.Transport{}},
	}
	var err error
	n.log, err = createLog(filepath.Join(dir, name+".log"))
	if err != nil {
		return n, err
	}
	for _, field := range []**proxy.Proxy{&n.clients, &n.bulk, &n.peers, &n.admin} {
		*field, err = proxy.Start()
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

// createLog opens a file that can be emptied while it is written to.
func createLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
}

func serviceURL(through *proxy.Proxy) string { return "pulsar://" + through.Address() }

func (n *node) adminURL() string { return "http://" + n.admin.Address() }

func (n *node) start(ctx context.Context) error {
	args, err := ownCommand(brokerArgument)
	if err != nil {
		return err
	}
	// Each line of input gets one reply, so the child's reader never waits here.
	replies := make(chan []byte, 1)
	process, err := startChild(childSpec{
		name:        "the broker " + n.name,
		args:        args,
		raceOptions: "halt_on_error=1",
		log:         n.log,
		onLine:      func(line []byte) { replies <- line },
		onCrash:     n.onCrash,
	})
	if err != nil {
		return err
	}
	n.process = process
	n.replies = replies
	reply, err := n.ask(ctx, n.config)
	if err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	service := strings.TrimPrefix(reply.ServiceURL, "pulsar://")
	_, n.config.ServicePort, _ = strings.Cut(service, ":")
	n.route(service, strings.TrimPrefix(reply.AdminURL, "http://"))
	return nil
}

func (n *node) route(service, admin string) {
	n.clients.SetTarget(service)
	n.bulk.SetTarget(service)
	n.peers.SetTarget(service)
	n.admin.SetTarget(admin)
}

// ask sends the process a line, and waits for its reply.
func (n *node) ask(ctx context.Context, request any) (brokerReply, error) {
	var reply brokerReply
	line, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if err := n.process.tell(string(line)); err != nil {
		return reply, err
	}
	ctx, cancel := withPatience(ctx)
	defer cancel()
	select {
	case line = <-n.replies:
	case <-ctx.Done():
		return reply, context.Cause(ctx)
	}
	if err := json.Unmarshal(line, &reply); err != nil {
		return reply, err
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// limit sets a limit of the process, or with nil puts it back.
func (n *node) limit(ctx context.Context, name resource, limit *uint64) error {
	_, err := n.ask(ctx, brokerRequest{Resource: name, Limit: limit})
	return err
}

func (n *node) kill() {
	n.route("", "")
	n.process.kill()
}

func (n *node) stop(ctx context.Context) error {
	n.route("", "")
	if err := n.process.stop(ctx); err != nil {
		return fmt.Errorf("stop %s: %w", n.name, err)
	}
	return nil
}

func (n *node) close() {
	if n.process != nil {
		n.kill()
	}
	n.http.CloseIdleConnections()
	for _, p := range []*proxy.Proxy{n.clients, n.bulk, n.peers, n.admin} {
		if p != nil {
			p.Close()
		}
	}
	_ = n.log.Close() // Nothing in it is buffered.
}
