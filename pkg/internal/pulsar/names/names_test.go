package names_test

import (
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func TestParseTopic(t *testing.T) {
	for given, want := range map[string]string{
		"t":                           "persistent/public/default/t",
		"a/b/t":                       "persistent/a/b/t",
		"non-persistent://a/b/t":      "non-persistent/a/b/t",
		"persistent://a/east/b/t/u":   "persistent/a/east/b/t%2Fu",
		"a b+c:größe":                 "persistent/public/default/a+b%2Bc%3Agr%C3%B6%C3%9Fe",
		"A-z_0.9=x:y/A-z_0.9=x:y/..t": "persistent/A-z_0.9=x:y/A-z_0.9=x:y/..t",
	} {
		if topic, err := names.ParseTopic(given); err != nil || topic.Path() != want {
			t.Errorf("%q has the path %q, %v; want %q", given, topic.Path(), err, want)
		}
	}
}

func TestAMalformedNameGetsOneLineWithItsCause(t *testing.T) {
	for given, want := range map[string]string{
		"a/t":                     "Invalid short topic name 'a/t'",
		"a/east/b/t":              "Invalid short topic name",
		"persistent://public/t":   "the namespace is missing",
		"queue://a/b/t":           "Invalid topic domain",
		"a/b/":                    "must not be blank",
		"a/b c/t":                 `"b c"`,
		"two\nlines/t":            `two\nlines`,
		"\xff":                    "not UTF-8",
		strings.Repeat("x", 5000): "the limit is 4096",
	} {
		if _, err := names.ParseTopic(given); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("%.20q gave %v, want %q", given, err, want)
		}
	}
}

func TestOnlyACanonicalIndexMakesAPartition(t *testing.T) {
	for local, want := range map[string]int{
		"t-partition-0": 0, "t-partition-1-partition-12": 12, "t-partition-01": -1, "t-partition--1": -1, "t-partition-+1": -1,
		"t-partition-": -1, "t-partition-3000000000": -1, "t": -1,
	} {
		topic := names.Topic{Local: local}
		if base, got := topic.CutPartition(); got != want || got >= 0 && base.Partition(got) != topic {
			t.Errorf("%s is partition %d of %s, want %d", local, got, base.Local, want)
		}
	}
}

func FuzzAFullNameNamesTheSameTopic(f *testing.F) {
	for _, seed := range []string{"t", "a/b/t", "persistent://a/c/b/t/u", "x://y", "a/b/c://d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if topic, err := names.ParseTopic(given); err == nil {
			if again, err := names.ParseTopic(topic.String()); err != nil || again != topic {
				t.Errorf("%q is %+v, but its full name is %+v, %v", given, topic, again, err)
			}
		}
	})
}
