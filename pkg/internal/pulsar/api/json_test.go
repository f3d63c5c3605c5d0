package api_test

import (
	"math"
	"net/http"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestADoubleIsWrittenAsJavaWritesIt(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0.0", 2: "2.0", -0.5: "-0.5", 0.001: "0.001", 0.0001: "1.0E-4", 9999999: "9999999.0", 1e7: "1.0E7", 12345678.9: "1.23456789E7", math.Inf(1): `"Infinity"`,
	} {
		if got, err := api.Marshal(api.Double(value)); string(got) != want {
			t.Errorf("%v is written as %s, %v; want %s", value, got, err, want)
		}
	}
}

func TestUnmarshalCoercesScalarsAndRefusesTheRest(t *testing.T) {
	type document struct {
		Count int32
		On    bool
		Names []string
		Quota api.BacklogQuota
	}
	var got document
	err := api.Unmarshal(
		[]byte(`{"count": "12", "on": "true", "names": [7, true, "x"], "quota": {"limit": "10240"}, "unknown": 1}`),
		&got,
	)
	if err != nil || got.Count != 12 || !got.On || got.Names[0]+got.Names[1]+got.Names[2] != "7truex" ||
		got.Quota.Bytes != 10240 {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, body := range []string{
		`{"count":"long"}`, `{"count":99999999999}`, `{"count":"99999999999"}`, `{"count":"true"}`, `{"count":"a\"1"}`, `{"names":7}`,
		`{"quota":{"policy":"shrug"}}`, `{"count":`, `[]`,
	} {
		if err := api.Unmarshal([]byte(body), new(document)); api.StatusOf(err) != http.StatusBadRequest {
			t.Errorf("%s gave %v", body, err)
		}
	}
}
