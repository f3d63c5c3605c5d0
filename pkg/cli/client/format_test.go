package client

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"

	"pgregory.net/rapid"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

func TestSplitIsJavas(t *testing.T) {
	for _, c := range []struct {
		text, separator string
		want            []string
	}{
		{",a,,b,,", ",", []string{"", "a", "", "b"}},
		{"", ",", []string{""}},
		{",,", ",", nil},
		{"i|j", "|", []string{"i", "|", "j"}},
		{"a;b  c", ";| +", []string{"a", "b", "c"}},
	} {
		if got := split(c.text, regexp.MustCompile(c.separator)); !slices.Equal(got, c.want) {
			t.Errorf("split(%q, %q) = %q, want %q", c.text, c.separator, got, c.want)
		}
	}
}

func TestKeysGoWhereJavaSendsThem(t *testing.T) {
	for _, c := range []struct {
		key              string
		partitions, want uint32
	}{{"customer-42", 3, 1}, {"customer-42", 7, 6}, {"é世🎉", 7, 1}} {
		if got := wire.JavaHash(c.key) % c.partitions; got != c.want {
			t.Errorf("%q on %d partitions goes to %d, want %d", c.key, c.partitions, got, c.want)
		}
	}
}

func TestBytesThatAreNotText(t *testing.T) {
	data := []byte("A\xffB\x01C\xe4\xb8 and more bytes")
	if got, want := codec.ValidText(data), "A\uFFFDB\x01C\uFFFD and more bytes"; got != want {
		t.Errorf("text %q, want %q", got, want)
	}
	want := "00000000 41 FF 42 01 43 E4 B8 20 61 6E 64 20 6D 6F 72 65 A.B.C.. and more\n" +
		"00000010 20 62 79 74 65 73                                bytes\n"
	if got := hexDump(data); got != want {
		t.Errorf("dump\n%s, want\n%s", got, want)
	}
}

func TestStringsAreQuotedAsEncodingJSONDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().
			Draw(t, "text") +
			rapid.SampledFrom([]string{"", "\u2028", "\x7f\b\f\v", "<&>"}).
				Draw(t, "end")
		want, err := marshal(text)
		if got := appendQuoted(nil, []byte(text)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%q is written as %s, want %s (%v)", text, got, want, err)
		}
	})
}

func TestASimpleTemplateWritesWhatTheLibraryWould(t *testing.T) {
	parsed, err := parseTemplate(`{{.Key}}\t{{ .Value }} at {{.ID}}/{{.PublishTime}}`)
	if err != nil {
		t.Fatal(err)
	}
	f := new(formatter)
	m := &messaging.Message{Payload: []byte("v")}
	m.Key = []byte("k")
	m.Origin = messaging.Origin{Source: new(messaging.Source), ID: messaging.ID{Index: 2}, BatchSize: 3, PublishTime: 7}
	for _, decoded := range []string{"", `"text"`, `{"a":1}`} {
		got, _ := f.simpleTemplate(parsed)(nil, m, decoded)
		if want, err := f.appendTemplate(nil, parsed, m, decoded); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q (%v)", got, want, err)
		}
	}
}

func TestTimesAsToolsPrintThem(t *testing.T) {
	want := time.Date(2024, 3, 5, 10, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2024-03-05T10:00:00Z", "2024-03-05 10:00:00Z", "2024-03-05 10:00:00+00:00", "2024-03-05T10:00:00+0000",
		"2024-03-05 11:00:00.000000+01", "2024-03-05t10:00z", "2024-03-05 10:00:00 UTC", "2024-03-05 05:00:00 -0500 EST",
		"2024-03-05T10:00:00,000000000+00:00", "1709632800000",
	} {
		if got, err := cmdline.ParseTime(text); err != nil || !got.Equal(want) {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "T", "yesterday", "2024-03-05 10", "2024-03-05 10:00:00 EST", "TTTTTTTTTTT", "2024-13-05"} {
		if got, err := cmdline.ParseTime(text); err == nil {
			t.Errorf("%q is taken for %v", text, got)
		}
	}
}

func TestLinesDoNotDependOnHowTheyAreRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{"\n", "--", "-a-"}).Draw(t, "delimiter")
		reads := rapid.SliceOf(rapid.StringOfN(rapid.RuneFrom([]rune("a-\n")), 1, 6, -1)).Draw(t, "reads")
		want := strings.Split(strings.Join(reads, ""), delimiter)
		if want[len(want)-1] == "" {
			want = want[:len(want)-1]
		}
		var sources []io.Reader
		for _, text := range reads {
			sources = append(sources, strings.NewReader(text))
		}
		var got []string
		for r := readLines(t.Context(), io.MultiReader(sources...), delimiter, 1000); ; {
			for r.isDry() {
				r.current = <-r.blocks
			}
			line, size, err := r.peek()
			if err != nil {
				break
			}
			got = append(got, string(line))
			r.advance(size)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the lines are %q, want %q", got, want)
		}
	})
}

func TestAMeterShowsOnlyInALongRun(t *testing.T) {
	var (
		screen bytes.Buffer
		now    time.Time
	)
	m := &progressMeter{
		out:      &screen,
		doing:    "Reading",
		now:      func() time.Time { return now },
		nextDraw: now.Add(meterDelay),
	}
	m.Expect(4)
	m.Advance()
	if screen.Len() > 0 {
		t.Errorf("it drew %q at once", &screen)
	}
	now = now.Add(meterDelay)
	m.Advance()
	if !strings.Contains(screen.String(), "Reading  50%") {
		t.Errorf("it drew %q, want half of a bar", &screen)
	}
	m.hide()
	if !strings.HasSuffix(screen.String(), " \r") {
		t.Errorf("it left %q on the screen", &screen)
	}
}
