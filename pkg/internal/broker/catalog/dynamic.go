package catalog

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// DynamicSettings is the settings that requests have changed. They outlast a restart, and beat the conf file.
type DynamicSettings struct{ c *Catalog }

// All returns them by name.
func (d DynamicSettings) All() (map[string]string, error) {
	return records.View(d.c.store, func(tx *storage.Tx) (map[string]string, error) {
		return records.DynamicSettings.All(tx, "")
	})
}

func (d DynamicSettings) load() error {
	values, err := d.All()
	if err != nil {
		return err
	}
	current := d.c.configured
	for _, key := range settings.DynamicKeys() {
		value, ok := values[key]
		if !ok {
			continue
		}
		changed, _, err := current.With(map[string]string{key: value})
		if err != nil {
			// A value that this version refuses must not stop the start: only a running broker can remove it.
			d.c.logger.Warn("a dynamic setting is ignored", "error", err)
			continue
		}
		current = changed
	}
	d.c.settings.Store(current)
	return nil
}

func isDynamic(key string) bool {
	return slices.Contains(settings.DynamicKeys(), key) || slices.Contains(settings.RecordedKeys(), key)
}

// Set stores a setting, and puts it in force.
func (d DynamicSettings) Set(key, value string) error {
	if !isDynamic(key) {
		return api.Invalid("Can't update non-dynamic configuration")
	}
	if _, _, err := d.c.configured.With(map[string]string{key: value}); err != nil {
		return api.Invalid("Invalid dynamic-config value: %v", err)
	}
	return d.change(func(tx *storage.Tx) error { return records.DynamicSettings.Put(tx, key, value) })
}

// Delete goes back to the value that the broker was started with.
func (d DynamicSettings) Delete(key string) error {
	return d.change(func(tx *storage.Tx) error {
		if !isDynamic(key) && !records.DynamicSettings.Has(tx, key) {
			return api.Invalid("Can't delete non-dynamic configuration")
		}
		return records.DynamicSettings.Delete(tx, key)
	})
}

func (d DynamicSettings) change(change func(*storage.Tx) error) error {
	d.c.mu.Lock()
	err := d.c.store.Update(change)
	if err == nil {
		err = d.load()
	}
	d.c.mu.Unlock()
	if err != nil {
		return err
	}
	return d.c.listener.PoliciesChanged(Scope{})
}
