package catalog

import (
	"sync"
)

// cache keeps decoded records, which are shared and so never changed. Its zero value is empty.
type cache[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
	// version grows with each change, which tells a load that what it has read may be out of date.
	version uint64
}

// maxCached is the size at which a cache starts afresh.
const maxCached = 1024

func (c *cache[K, V]) get(key K, load func() (V, error)) (V, error) {
	c.mu.Lock()
	value, ok := c.values[key]
	version := c.version
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && version == c.version {
		c.putLocked(key, value)
	}
	return value, err
}

func (c *cache[K, V]) putLocked(key K, value V) {
	if c.values == nil || len(c.values) >= maxCached {
		c.values = map[K]V{}
	}
	c.values[key] = value
}

// replace follows the commit of a value.
func (c *cache[K, V]) replace(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	c.putLocked(key, value)
}

// forget follows a commit that may have changed the key's record.
func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	delete(c.values, key)
}

func (c *cache[K, V]) forgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	c.values = nil
}
