package output

import "testing"

func TestStableMasksTheBrokersValuesAndNotTheUsers(t *testing.T) {
	for given, want := range map[string]string{
		`{"msgRateIn":1.5E-4,"storageSize":7,"msgInCounter":3,"backlogQuotaLimitSize":-1,"lastAckedTimestamp":5,"ownerBroker":"[::1]:8080"}`: `{"msgRateIn":0.0,"storageSize":0,"msgInCounter":3,"backlogQuotaLimitSize":-1,"lastAckedTimestamp":0,"ownerBroker":"127.0.0.1:0"}`,

		`{"publishers":[{"producerName":"west-3-14","address":"/10.0.0.1:5"},{"producerName":"app-1-2","metadata":{"address":"a:1"}}]}`: `{"publishers":[{"producerName":"app-1-2","metadata":{"address":"a:1"}},{"producerName":"generated","address":"/127.0.0.1:0"}]}`,

		`{"subscriptions":{"reader-qwert":{},"reader-0123456789":{},"reader-audit":{"isDurable":true},"properties":{"msgRateOut":2.0}}}`: `{"subscriptions":{"properties":{"msgRateOut":0.0},"reader-audit":{"isDurable":true},"generated":{},"generated-2":{}}}`,

		`{"consumers":[{"consumerName":"alice","connectedSince":"2024-03-01T12:30:00.1+01:00"},{"consumerName":"0a1b2c3d4e"}]}`: `{"consumers":[{"consumerName":"alice","connectedSince":"1970-01-01T00:00:00Z"},{"consumerName":"generated"}]}`,
	} {
		stats, err := Parse([]byte(given))
		if got := stats.Stable(func(cluster string) bool { return cluster == "west" }).
			Compact(); err != nil ||
			got != want {
			t.Errorf("got  %s (%v)\nwant %s", got, err, want)
		}
	}
}

func TestATableAlignsWideLettersAndSpellsOutControls(t *testing.T) {
	got := Columns([]string{"A", "B"}, [][]string{{"日本語", "\x1b]0;x\a"}, {"a\u202e\r", ""}, {"\xff", "\u009b\t"}})
	want := "A          B\n日本語     \\x1b]0;x\\a\na\\u202e\\r  -\n\\xff       \\u009b\\t\n"
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
