package web_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func TestConcurrentUpdatesOfDifferentPoliciesAllHold(t *testing.T) {
	client := &rest.Client{BaseURL: pulsartest.Start(t).AdminURL(), HTTP: &http.Client{Transport: new(http.Transport)}}
	defer client.HTTP.CloseIdleConnections()
	do := func(method, path string, body any) string {
		response, err := client.Do(t.Context(), rest.Request{Method: method, Path: "/admin/v2/" + path, Body: body})
		if err != nil {
			t.Errorf("%s %s: %v", method, path, err)
		}
		return string(response.Body)
	}
	const ns, topic = "namespaces/public/default/", "persistent/public/default/t"
	do(http.MethodPut, topic, nil)
	paths := []string{
		ns + "messageTTL", ns + "maxProducersPerTopic", ns + "maxConsumersPerTopic", ns + "maxConsumersPerSubscription",
		ns + "maxUnackedMessagesPerConsumer", ns + "subscriptionExpirationTime",
		topic + "/maxProducers", topic + "/maxConsumers", topic + "/maxProducers?isGlobal=true",
	}
	for round := 1; round <= 5; round++ {
		var updates sync.WaitGroup
		for i, path := range paths {
			updates.Go(func() { do(http.MethodPost, path, 100*round+i) })
			updates.Go(func() { do(http.MethodPut, fmt.Sprintf("%sproperty/k%d/%d", ns, i, round), nil) })
		}
		updates.Wait()
		for i, path := range paths {
			if got := do(http.MethodGet, path, nil); got != strconv.Itoa(100*round+i) {
				t.Fatalf("round %d: %s is %q", round, path, got)
			}
			if got := do(http.MethodGet, fmt.Sprintf("%sproperty/k%d", ns, i), nil); got != strconv.Itoa(round) {
				t.Fatalf("round %d: property k%d is %q", round, i, got)
			}
		}
	}
}
