package engine

import (
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// This file has the settings that can change while the broker runs.

// DynamicSettings returns the settings that requests have changed. They outlast a restart, and beat the conf file.
func (e *Engine) DynamicSettings() (map[string]string, error) {
	return view(e, func(tx *storage.Tx) (map[string]string, error) { return dynamicTable.All(tx, "") })
}

func (e *Engine) loadDynamicSettings() error {
	values, err := e.DynamicSettings()
	if err != nil {
		return err
	}
	current := e.configured
	for _, key := range settings.DynamicKeys() {
		value, ok := values[key]
		if !ok {
			continue
		}
		// A value that this version refuses must not stop the start: only a running broker can remove it.
		if changed, _, err := current.With(map[string]string{key: value}); err != nil {
			e.logger.Warn("a dynamic setting is ignored", "error", err)
		} else {
			current = changed
		}
	}
	e.settings.Store(current)
	return nil
}

func isDynamic(key string) bool {
	return slices.Contains(settings.DynamicKeys(), key) || slices.Contains(settings.RecordedKeys(), key)
}

// SetDynamicSetting stores a setting, and applies it to the loaded topics.
func (e *Engine) SetDynamicSetting(key, value string) error {
	if !isDynamic(key) {
		return api.Invalid("Can't update non-dynamic configuration")
	}
	if _, _, err := e.configured.With(map[string]string{key: value}); err != nil {
		return api.Invalid("Invalid dynamic-config value: %v", err)
	}
	return e.changeSettings(func(tx *storage.Tx) error { return dynamicTable.Put(tx, key, value) })
}

// DeleteDynamicSetting goes back to the value that the broker was started with.
func (e *Engine) DeleteDynamicSetting(key string) error {
	return e.changeSettings(func(tx *storage.Tx) error {
		if !isDynamic(key) && !dynamicTable.Has(tx, key) {
			return api.Invalid("Can't delete non-dynamic configuration")
		}
		return dynamicTable.Delete(tx, key)
	})
}

func (e *Engine) changeSettings(change func(*storage.Tx) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.store.Update(change); err != nil {
		return err
	}
	if err := e.loadDynamicSettings(); err != nil {
		return err
	}
	return e.reapplyPolicies(func(names.Topic) bool { return true })
}
