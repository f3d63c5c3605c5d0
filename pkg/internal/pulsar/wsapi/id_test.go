package wsapi_test

import (
	"reflect"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// Apache Pulsar sent these.
func TestAnIDIsSpeltAsPulsarSpellsIt(t *testing.T) {
	for text, want := range map[string]string{"CAMQADAA": "3:0:-1", "CAwQABgBMAA=": "12:0:1", "CFcQACABMAI=": "87:0:-1:1", "CAYQAjAAOgYIBhAAMAA=": "6:2:-1"} {
		if id, err := wsapi.ParseID(text); err != nil || id.String() != want || id.Encode() != text {
			t.Errorf("%s is %s, %s, %v", text, id, id.Encode(), err)
		}
	}
}

func FuzzAnIDSurvivesARoundTrip(f *testing.F) {
	f.Add("CFcQACABMAI=")
	f.Add("CAcQAjoECAcQAA")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := wsapi.ParseID(text); err == nil {
			if again, err := wsapi.ParseID(id.Encode()); err != nil || !reflect.DeepEqual(id, again) {
				t.Fatalf("%+v became %+v, %v", id, again, err)
			}
		}
	})
}
