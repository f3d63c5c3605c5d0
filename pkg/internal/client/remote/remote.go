// Package remote is another cluster, as a broker that replicates to it sees it.
//
// It creates there the topics and partitions that are missing, and deletes nothing. Whoever opens a Cluster closes it.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/certs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/login"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const adminTimeout, searchTimeout = 30 * time.Second, 10 * time.Second

// Cluster is safe for use by many goroutines.
type Cluster struct {
	client *peer.Client
	admin  *rest.Client // nil if the cluster has no web address
}

func orEmpty(value *string) string {
	if value == nil {
		return ""
	}
	return *value
}

// Open makes no connection yet. As in Pulsar,
// what the cluster's record says about credentials and TLS beats the broker's settings.
func Open(cluster api.Cluster, own settings.BrokerClient) (*Cluster, error) {
	serviceURL := orEmpty(cluster.BrokerServiceURL)
	adminURL := orEmpty(cluster.ServiceURL)
	if cluster.BrokerClientTLSEnabled || own.ClientTLS {
		serviceURL, adminURL = orEmpty(cluster.BrokerServiceURLTLS), orEmpty(cluster.ServiceURLTLS)
		if !strings.HasPrefix(serviceURL, "pulsar+ssl://") {
			return nil, errors.New("TLS is asked for, and the cluster has no --broker-url-secure")
		}
	}
	switch {
	case serviceURL == "":
		return nil, errors.New("the cluster has no --broker-url")
	case orEmpty(cluster.ProxyServiceURL) != "":
		return nil, errors.New("the cluster has a --proxy-url, and the bundled broker cannot route by SNI")
	}
	credentials, err := credentialsFor(cluster, own)
	if err != nil {
		return nil, err
	}
	var secure *tls.Config
	if strings.HasPrefix(serviceURL, "pulsar+ssl://") || strings.HasPrefix(adminURL, "https://") {
		secure, err = credentials.TLSConfig()
		if err != nil {
			return nil, err
		}
	}
	c := new(Cluster)
	if adminURL != "" {
		transport := &http.Transport{DialTLSContext: certs.Dialer{Config: secure}.DialContext, DisableKeepAlives: true}
		c.admin = &rest.Client{
			Authenticate: credentials.Authenticate,
			HTTP:         &http.Client{Transport: transport, Timeout: adminTimeout},
		}
		if err := c.admin.SetAddress(adminURL); err != nil {
			return nil, err
		}
	}
	c.client, err = peer.New(peer.Config{
		URL:        serviceURL,
		TLS:        secure,
		AuthMethod: credentials.Method,
		AuthData:   credentials.Data,
		Listener:   orEmpty(cluster.ListenerName),
	})
	return c, err
}

func credentialsFor(cluster api.Cluster, own settings.BrokerClient) (login.Credentials, error) {
	credentials := login.Credentials{
		TrustCertsFile: cmp.Or(orEmpty(cluster.BrokerClientTrustCertsFilePath), own.ClientTrustFile),
		CertFile:       cmp.Or(orEmpty(cluster.BrokerClientCertificateFilePath), own.ClientCertificateFile),
		KeyFile:        cmp.Or(orEmpty(cluster.BrokerClientKeyFilePath), own.ClientKeyFile),
		AllowInsecure:  cluster.TLSAllowInsecureConnection, SkipHostname: !own.ClientVerifiesHostname,
		Protocols: own.ClientProtocols, Ciphers: own.ClientCiphers,
	}
	if cluster.BrokerClientTLSEnabledWithKeyStore {
		credentials.UnsupportedTLS = errors.New(
			"the cluster asks for Java key stores, which cannot be read here: give it PEM files",
		)
	}
	plugin := own.ClientPlugin
	params := own.ClientParameters
	if orEmpty(cluster.AuthenticationPlugin) != "" {
		plugin, params = *cluster.AuthenticationPlugin, orEmpty(cluster.AuthenticationParameters)
	}
	err := credentials.UsePlugin(plugin, params)
	return credentials, err
}

// Close ends its connections.
func (c *Cluster) Close() { c.client.Close() }

// Topic is what is replicated.
type Topic struct {
	Name names.Topic
	// Partitions is how many the topic has whose partition it is, or 0.
	Partitions int
	// Schema is its latest, or nil.
	Schema *schema.Schema
}

// NewProducer first gives the cluster the topic, with all its partitions.
func (c *Cluster) NewProducer(ctx context.Context, topic Topic, name string) (*peer.Producer, error) {
	producer, err := c.newProducer(ctx, topic, name)
	return producer, login.ExplainHostname(err, "the setting tlsHostnameVerificationEnabled=false")
}

func (c *Cluster) newProducer(ctx context.Context, topic Topic, name string) (*peer.Producer, error) {
	if err := c.ensure(ctx, topic); err != nil {
		return nil, err
	}
	// Schemas are added as entries need them, which is in their order. Only a topic that enforces one wants it sooner.
	producer, err := c.client.NewProducer(ctx, peer.ProducerOptions{Topic: topic.Name, Name: name})
	if peer.IsRefusal(err, pb.ServerError_IncompatibleSchema) && topic.Schema != nil {
		return c.client.NewProducer(ctx, peer.ProducerOptions{Topic: topic.Name, Name: name, Schema: topic.Schema})
	}
	return producer, err
}

// CountStored says how many of a cluster's entries, from the first on, the topic has after an id of its own,
// and how far it has looked.
// It looks only briefly, and needs the right to consume. What it does not find is left to deduplication.
func (c *Cluster) CountStored(
	ctx context.Context, topic names.Topic, after api.MessageID, from string, ids []api.MessageID,
) (count int, searched api.MessageID) {
	reader, err := c.client.NewReader(ctx, peer.ReaderOptions{Topic: topic, From: after})
	if err != nil {
		return 0, after
	}
	defer reader.Close(ctx)
	brief, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	for searched = after; count < len(ids) && brief.Err() == nil; {
		entry, err := reader.Next(brief)
		if err != nil {
			break
		}
		if id, ok := entry.SourceID(); ok && id == ids[count] && entry.Metadata.GetReplicatedFrom() == from {
			count++
		}
		searched = entry.ID
	}
	return count, searched
}

func (c *Cluster) ensure(ctx context.Context, topic Topic) error {
	name := topic.Name
	if topic.Partitions > 0 {
		name = name.Base()
	}
	have, err := c.client.Partitions(ctx, name)
	isMissing := peer.IsRefusal(err, pb.ServerError_TopicNotFound)
	path := rest.TopicPath(name)
	switch {
	case err != nil && !isMissing:
		return err
	case isMissing && topic.Partitions == 0:
		// Should this fail, the producer may still create the topic, and reports it if not.
		_ = c.change(ctx, http.MethodPut, path, nil)
		return nil
	case isMissing:
		return c.change(ctx, http.MethodPut, path+"/partitions?createLocalTopicOnly=true", topic.Partitions)
	case (have == 0) != (topic.Partitions == 0):
		return fmt.Errorf("%s has %d partitions here, and %d there", name, topic.Partitions, have)
	case have < topic.Partitions:
		return c.change(ctx, http.MethodPost, path+"/partitions?updateLocalTopicOnly=true", topic.Partitions)
	}
	return nil
}

// change takes a conflict for the work of another partition's replicator.
func (c *Cluster) change(ctx context.Context, method, path string, body any) error {
	if c.admin == nil {
		return errors.New(
			"the cluster lacks the topic or some of its partitions, and has no --url through which to create them",
		)
	}
	if _, err := c.admin.Do(ctx, rest.Request{Method: method, Path: path, Body: body}); err != nil &&
		api.StatusOf(err) != http.StatusConflict {
		return fmt.Errorf("create the topic or its partitions: %w", err)
	}
	return nil
}
