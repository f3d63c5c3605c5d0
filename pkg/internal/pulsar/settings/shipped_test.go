package settings_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/conffile"
)

const shipped = "../../../../conf"

func TestTheShippedFilesHaveTheDefaultsOnLinesThatCount(t *testing.T) {
	for _, name := range []string{"standalone.conf", "broker.conf"} {
		values, err := conffile.Read(filepath.Join(shipped, name))
		if err != nil {
			t.Fatal(err)
		}
		got, notes, err := settings.Default().With(values)
		if err != nil || len(notes.Warnings) > 0 || !reflect.DeepEqual(got, settings.Default()) {
			t.Errorf("%s changes a setting: %v, %v", name, notes.Warnings, err)
		}
		if values["webServicePort"] != "8080" {
			t.Errorf("%s has no line webServicePort=8080", name)
		}
	}
}

func TestTheFilesThatStartCommandsEditAreShipped(t *testing.T) {
	for name := range strings.FieldsSeq("log4j2.yaml functions_worker.yml bookkeeper.conf proxy.conf pulsar_env.sh") {
		if _, err := conffile.Read(filepath.Join(shipped, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestMalformedListenersStopTheStart(t *testing.T) {
	for want, values := range map[string]map[string]string{
		"not of the form": {"advertisedListeners": "pulsar://a:1"},
		"two pulsar://":   {"advertisedListeners": "in:pulsar://a:1,in:pulsar://a:2"},
		"both at a:1":     {"advertisedListeners": "in:pulsar://a:1,out:pulsar://a:1"},
		"has no other":    {"advertisedListeners": "in:pulsar://a:1", "internalListenerName": "other"},
	} {
		if _, _, err := settings.Default().With(values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAListenerWithoutTLSLeavesTheBrokersOwnAddressForIt(t *testing.T) {
	listeners, _ := (&settings.Broker{AdvertisedListeners: "in:pulsar://a:1"}).Listeners()
	got, err := listeners.Lookup("", api.Lookup{BrokerURL: "pulsar://own:1", BrokerURLTLS: "pulsar+ssl://own:2"})
	if err != nil || got.BrokerURL != "pulsar://a:1" || got.BrokerURLTLS != "pulsar+ssl://own:2" {
		t.Errorf("got %+v, %v", got, err)
	}
}
