package settings_test

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func TestTheManualListsEverySettingWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	defaults := settings.Default().Values()
	for _, field := range reflect.VisibleFields(reflect.TypeFor[settings.Broker]()) {
		key := field.Tag.Get("key")
		live := map[string]string{"true": "yes "}[field.Tag.Get("dynamic")]
		value := strings.Trim(defaults[key], "[]")
		if value != "" {
			value += " "
		}
		if row := fmt.Sprintf("| `%s` | %s| %s|", key, value, live); key != "" &&
			!strings.Contains(string(manual), row) {
			t.Errorf("docs/settings.md lacks the row: %s", row)
		}
	}
}
