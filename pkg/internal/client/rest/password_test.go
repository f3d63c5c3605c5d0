package rest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestNoErrorQuotesThePasswordOfAnAddress(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	for _, address := range []string{strings.Replace(gone.URL, "//", "//ann:hunter2@", 1), "htp://ann:hunter2@host", "ann:hunter2@host", "http://ann:%/hunter2@host"} {
		client := Client{HTTP: gone.Client()}
		err := client.SetAddress(address)
		if err == nil {
			_, err = client.Do(t.Context(), Request{Method: http.MethodGet, Path: "/"})
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "ann:xxxxx@") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
