package connect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

const bookmarksDir = "bookmarks"

// IsSameAddress is blind to the ways of writing one loopback address.
func IsSameAddress(a, b string) bool { return plainAddress(a) == plainAddress(b) }

func plainAddress(url string) string {
	return strings.TrimSuffix(strings.ReplaceAll(url, "//localhost:", "//127.0.0.1:"), "/")
}

// Bookmarks returns the files in which pulsar-client notes how far into a batch a subscription has got, on the broker
// at a URL. Those of an embedded broker or the home's daemon are in its data directory, so that they are copied and
// wiped with the messages.
func (c *Config) Bookmarks(url, subscription string) func(names.Topic) string {
	root, broker := filepath.Join(c.Home.Dir, "data"), plainAddress(url)
	if c.EmbeddedDir != "" || c.isDaemonAt(url) {
		root = cmp.Or(c.EmbeddedDir, c.Home.DataDir())
		broker = ""
	}
	return func(topic names.Topic) string {
		return filepath.Join(bookmarksOf(root, topic, subscription), digest(broker+"\x00"+topic.String())+".json")
	}
}

func (c *Config) isDaemonAt(url string) bool {
	found, err := findDaemon(c.Home)
	return err == nil && found.service.IsDaemon &&
		(IsSameAddress(url, found.service.URL) || IsSameAddress(url, found.admin.URL))
}

// DropBookmarks is for a subscription that has been moved or deleted. It drops those of all partitions, and of all
// brokers but other embedded ones, which at worst repeats messages.
func (c *Config) DropBookmarks(topic names.Topic, subscription string) (err error) {
	for _, root := range []string{cmp.Or(c.EmbeddedDir, c.Home.DataDir()), filepath.Join(c.Home.Dir, "data")} {
		dir := bookmarksOf(root, topic, subscription)
		if _, missing := os.Stat(dir); missing == nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func bookmarksOf(root string, topic names.Topic, subscription string) string {
	return filepath.Join(root, bookmarksDir, digest(topic.Base().String()+"\x00"+subscription))
}

// digest makes a file's name of a user's.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}
