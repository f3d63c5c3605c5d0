package output

import (
	"encoding/json"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) Value {
	t.Helper()
	value, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func printed(t *testing.T, compat Compat, show func(Printer) error) string {
	t.Helper()
	var out strings.Builder
	if err := show(Printer{Out: &out, Compat: compat}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestStyles(t *testing.T) {
	value := parse(t, `{"z":1.0E7,"gone":null,"text":"<é=\n\u001f\"/","list":[{"a":9007199254740993},{}],"none":[]}`)
	want(t, value.Pretty(), `{
  "z" : 1.0E7,
  "text" : "<é=\n\u001F\"/",
  "list" : [ {
    "a" : 9007199254740993
  }, { } ],
  "none" : [ ]
}`)
	want(t, value.Gson("  "), `{
  "z": 1.0E7,
  "text": "\u003cé\u003d\n\u001f\"/",
  "list": [
    {
      "a": 9007199254740993
    },
    {}
  ],
  "none": []
}`)
	want(t, value.Pick("z", "gone", "list").Gson(""), `{"z":1.0E7,"list":[{"a":9007199254740993},{}]}`)
	want(t, value.Pick("gone", "none").Compact(), `{"gone":null,"none":[]}`)
	want(t, value.Pick("gone").KeepingNulls().Pretty(), "{\n  \"gone\" : null\n}")
	want(t, value.Pick("gone", "list").JavaObject("Thing"), "Thing(gone=null, list=[{a=9007199254740993}, {}])")
	want(t, parse(t, " ").Pretty(), "null")
}

func TestParseRefusesWhatIsNotJSON(t *testing.T) {
	for _, text := range []string{"<html>", `{"a":`, "1 2", strings.Repeat("[", 1e6)} {
		if _, err := Parse([]byte(text)); err == nil || len(err.Error()) > 120 {
			t.Errorf("%.10s gave the error %v", text, err)
		}
	}
}

func TestPulsar29QuotesItsLines(t *testing.T) {
	names := func(p Printer) error { return p.Set(parse(t, `["pulsar","public"]`).Items) }
	want(t, printed(t, pulsar40, names), "public\npulsar\n")
	want(t, printed(t, pulsar29, names), "\"public\"\n\"pulsar\"\n")
	grants := func(p Printer) error { return p.Map(parse(t, `{"b":[],"a":["produce","consume"]}`), Value.Java) }
	want(t, printed(t, pulsar40, grants), "a    [produce, consume]\nb    []\n")
	want(t, printed(t, pulsar29, grants), "\"a    [produce, consume]\"\n\"b    []\"\n")
	quotas := func(p Printer) error {
		return p.BacklogQuotas(
			parse(t, `{"message_age":{"limitSize":5,"limitTime":-1,"policy":"producer_exception","limit":5}}`),
		)
	}
	want(
		t,
		printed(t, pulsar40, quotas),
		"message_age    BacklogQuotaImpl(limit=5, limitSize=5, limitTime=-1, policy=producer_exception)\n",
	)
	want(
		t,
		printed(t, pulsar29, quotas),
		"\"message_age    BacklogQuotaImpl(limit=5, limitSize=5, limitTime=-1, policy=producer_exception)\"\n",
	)
}

func TestParseCompat(t *testing.T) {
	for text, known := range map[string]Compat{"": pulsar40, "4.0.8": pulsar40, "2.9": pulsar29, "2.9.1": pulsar29, "2.91": "", "3": ""} {
		if got, err := ParseCompat(text); got != known || (err == nil) != (known != "") {
			t.Errorf("%q gave %q and %v", text, got, err)
		}
	}
}

func TestMessage(t *testing.T) {
	message := Message{
		ID:               "12:0",
		PublishTime:      1700000000000,
		DeliverAt:        new(int64(1700000005000)),
		Index:            new(int64(0)),
		ShowRedeliveries: true,
		Properties:       map[string]string{"b": "2", "a": "1"},
		Payload:          []byte("the tenth message is longer: é"),
	}
	want(t, printed(t, pulsar40, func(p Printer) error { return p.Message(message) }), `Message ID: 12:0
Publish time: 1700000000000
Event time: 0
Redelivery count: 0
Deliver at time: 1700000005000
Broker entry metadata index: 0
Properties:
a    1
b    2
         +-------------------------------------------------+
         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |
+--------+-------------------------------------------------+----------------+
|00000000| 74 68 65 20 74 65 6e 74 68 20 6d 65 73 73 61 67 |the tenth messag|
|00000010| 65 20 69 73 20 6c 6f 6e 67 65 72 3a 20 c3 a9    |e is longer: .. |
+--------+-------------------------------------------------+----------------+
`)
}

func TestWrap(t *testing.T) {
	want(t, Wrap("one two three extraordinary é é", 7), "one two\nthree\nextraordinary\né é")
}

// FuzzStyles checks that every style is JSON, and that the compact one loses nothing.
func FuzzStyles(f *testing.F) {
	f.Add(`{"a":[1,null,{"":"\u2028<\\"}],"b":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse([]byte(text))
		if err != nil || len(text) > 1000 {
			t.Skip()
		}
		for _, styled := range []string{value.Pretty(), value.Gson(""), value.Gson("  ")} {
			if !json.Valid([]byte(styled)) {
				t.Errorf("%q is not JSON", styled)
			}
		}
		want(t, parse(t, value.Compact()).Java(), value.Java())
	})
}
