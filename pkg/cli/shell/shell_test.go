package shell

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/connect"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/streams"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func TestALineBecomesWords(t *testing.T) {
	env := []string{"A=first", "A=one", "TWO=x y", "QUOTE=it's", "EMPTY="}
	for text, want := range map[string][]string{
		`a  "b c"	'd"e' ""`:        {"a", "b c", `d"e`, ""},
		`{"a":"b c"} --k="a b"`:    {`{"a":"b c"}`, `--k="a b"`},
		`a\ b "c\"d" "open end`:    {`a\ b`, `c\"d`, `"open end`},
		`$A x$A '$A' '${A}' $NONE`: {"one", "x$A", "$A", "one", "$NONE"},
		`\$A \${A} ${N} ${N:-d}`:   {"$A", "${A}", "${N}", "d"},
		`$TWO "${TWO}" $EMPTY`:     {"x", "y", "x y"},
		`'${QUOTE}' $QUOTE next`:   {"it's", "it's", "next"},
	} {
		if got := parseLine(text, env).words; !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestAPropertyIsSetInPlace(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\n":               "a=1\nk=v\n",
		"k = 1\na=1\nk:2\n":   "k=v\na=1\n",
		"k=1,\\\n2\na=1\n":    "k=v\na=1\n",
		"a=1,\\\nk=2\nkk=3\n": "a=1,\\\nk=2\nkk=3\nk=v\n",
	} {
		if got := withProperty(text, "k", "v"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

// openEmbedded returns a session on a broker of its own.
func openEmbedded(t *testing.T) *session {
	t.Helper()
	dir := t.TempDir()
	env := []string{"HOME=" + dir, "PULSAR_HOME=" + dir, "PULSAR_EMBEDDED=" + filepath.Join(dir, "data")}
	s := &session{
		Process: streams.Prepare(cli.Process{Env: env, Stderr: t.Output()}),
		flags: flags{
			config:   cmdline.String("-c", ""),
			embedded: connect.EmbeddedFlag(),
			context:  connect.ContextFlag(),
		},
	}
	if err := s.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestTabCompletesCommandsAndTheBrokersNames(t *testing.T) {
	s := openEmbedded(t)
	for _, text := range []string{"admin topics create-subscription orders -s audit", "config create staging --value a=b"} {
		if err := s.execute(t.Context(), parseLine(text, nil), s.Process); err != nil {
			t.Fatal(err)
		}
	}
	for typed, want := range map[string]string{
		"ad":                                     "admin ",
		"admin tena":                             "admin tenants ",
		"admin namespaces policies pub":          "admin namespaces policies public/",
		"admin topics stats ord":                 "admin topics stats orders ",
		"admin topics unsubscribe orders -s a":   "admin topics unsubscribe orders -s audit ",
		"client consume t --subscription-type=K": "client consume t --subscription-type=Key_Shared ",
		"config use st":                          "config use staging ",
		"config create x --file shell_te":        "config create x --file shell_test.go",
	} {
		head, candidates := s.complete(t.Context(), typed)
		if len(candidates) != 1 || head+candidates[0] != want {
			t.Errorf("%q completes to %q and %q, want %q", typed, head, candidates, want)
		}
	}
}

func TestTheHistoryOutlastsARunUnlessItIsTurnedOff(t *testing.T) {
	s := openEmbedded(t)
	want := []string{`client produce t -k a\ b -m c:d`, "help"}
	for _, command := range want {
		if err := s.remember(command); err != nil {
			t.Fatal(err)
		}
	}
	usual := s.target
	var err error
	s.target, err = s.storedTarget(config{"private", "shellHistoryPersistEnabled=false"})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.remember("secret"); err != nil {
		t.Fatal(err)
	}
	s.target = usual
	if got := s.readHistory(); !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}
