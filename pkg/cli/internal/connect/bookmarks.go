package connect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// IsSameAddress is blind to the ways of writing one loopback address.
func IsSameAddress(a, b string) bool { return plainAddress(a) == plainAddress(b) }

func plainAddress(url string) string {
	return strings.TrimSuffix(strings.ReplaceAll(url, "//localhost:", "//127.0.0.1:"), "/")
}

// Bookmarks returns the files in which pulsar-client notes how far into a batch a subscription has got, on the broker
// at a URL. Those of an embedded broker, of a run's and of the home's daemon are in its data directory, so that they go
// where the messages go.
func (c *Config) Bookmarks(url, subscription string) func(names.Topic) string {
	var root, broker string
	switch {
	case c.EmbeddedDir != "":
		root = c.EmbeddedDir
	case c.isRunAt(url):
		root = c.Get(DataDirKey)
	case c.isDaemonAt(url):
		root = c.Home.DataDir()
	default:
		root = filepath.Join(c.Home.Dir, "data")
		broker = plainAddress(url)
	}
	return func(topic names.Topic) string {
		file := digest(broker+"\x00"+topic.String()) + ".json"
		return filepath.Join(root, topicBookmarks(topic, subscription), file)
	}
}

// isRunAt reports whether a URL is that of the broker which 'pulsar-daemon run' has started for this command.
func (c *Config) isRunAt(url string) bool {
	return c.Get(DataDirKey) != "" &&
		(IsSameAddress(url, c.Get("brokerServiceUrl")) || IsSameAddress(url, c.Get("webServiceUrl")))
}

func (c *Config) isDaemonAt(url string) bool {
	found, err := findDaemon(c.Home)
	return err == nil && found.service.IsDaemon &&
		(IsSameAddress(url, found.service.URL) || IsSameAddress(url, found.admin.URL))
}

// DropBookmarks is for a subscription that has been moved or deleted. It drops those of all partitions, and of all
// brokers but other embedded ones, which at worst repeats messages.
func (c *Config) DropBookmarks(topic names.Topic, subscription string) error {
	return c.dropBookmarksIn(topicBookmarks(topic, subscription))
}

// DropNamespaceBookmarks is DropBookmarks for every topic of a namespace.
func (c *Config) DropNamespaceBookmarks(namespace names.Namespace, subscription string) error {
	return c.dropBookmarksIn(namespaceBookmarks(namespace, subscription))
}

func (c *Config) dropBookmarksIn(folder string) (err error) {
	roots := []string{cmp.Or(c.EmbeddedDir, c.Get(DataDirKey), c.Home.DataDir()), filepath.Join(c.Home.Dir, "data")}
	for _, root := range roots {
		dir := filepath.Join(root, folder)
		if _, missing := os.Stat(dir); missing == nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func namespaceBookmarks(namespace names.Namespace, subscription string) string {
	return filepath.Join(datadir.BookmarksDir, digest(namespace.String()+"\x00"+subscription))
}

func topicBookmarks(topic names.Topic, subscription string) string {
	return filepath.Join(namespaceBookmarks(topic.Namespace, subscription), digest(topic.Base().String()))
}

// digest makes a file's name of a user's.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}
