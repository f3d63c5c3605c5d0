package runner

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configOf(document string) function.Config {
	config := function.Config{Tenant: "public", Namespace: "default", Name: "f", Inputs: []string{"in"}}
	must(0, json.Unmarshal([]byte(document), &config))
	return must(config.Complete())
}

func unpack(dir string, config function.Config, content string) (*Code, error) {
	return Unpack(config, dir, func(out io.Writer) error {
		_, err := io.WriteString(out, content)
		return err
	})
}

// zipOf takes names and contents in turn.
func zipOf(entries ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for at := 0; at < len(entries); at += 2 {
		must(io.WriteString(must(archive.Create(entries[at])), entries[at+1]))
	}
	must(0, archive.Close())
	return data.String()
}

func zipWith(header zip.FileHeader, content string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	if header.UncompressedSize64 > 0 {
		must(io.WriteString(must(archive.CreateRaw(&header)), content))
	} else {
		must(io.WriteString(must(archive.CreateHeader(&header)), content))
	}
	must(0, archive.Close())
	return data.String()
}

func TestAZipPutsItsSourcesAndItsWheelsOnThePath(t *testing.T) {
	content := zipOf("app/src/main.py",
		"main", "app/deps/lib-1-py3-none-any.whl", zipOf("lib/x.py", "x"), "app/deps/a.tar.gz", "")
	code := must(unpack(t.TempDir(), configOf(`{"py":"/some/where/app.zip","className":"main"}`), content))
	main := must(os.ReadFile(filepath.Join(code.paths[0], "main.py")))
	library := must(os.ReadFile(filepath.Join(code.paths[1], "lib", "x.py")))
	if string(main) != "main" || string(library) != "x" || !strings.Contains(code.Warning, "deps/a.tar.gz") {
		t.Errorf("%s, %s, %q", main, library, code.Warning)
	}
}

func TestABadArchiveIsRefusedAndLeavesNothing(t *testing.T) {
	for _, c := range []struct{ file, content, reason string }{
		{"a.zip", "text", "is not a zip archive"},
		{"a.zip", zipOf("main.py", ""), "must have its modules in the folder a/src"},
		{"a.whl", zipOf("../../outside.py", "x"), "lies outside its folder"},
		{"a.whl", zipOf("/outside.py", "x"), "lies outside its folder"},
		{"a.zip", zipOf("a/src/m.py", "", "a/deps/w.whl", zipOf("../outside.py", "")), "lies outside its folder"},
		{"a.whl", zipWith(zip.FileHeader{Name: "big", UncompressedSize64: maxUnpackedBytes + 1}, ""), "unpacks to more than"},
		{"a.whl", zipWith(zip.FileHeader{Name: "liar", UncompressedSize64: 1, CompressedSize64: 5}, "12345"), "cannot be unpacked"},
	} {
		dir := t.TempDir()
		_, err := unpack(dir, configOf(`{"py":"`+c.file+`","className":"m"}`), c.content)
		if api.StatusOf(err) != http.StatusBadRequest || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("got %v, want %q", err, c.reason)
		}
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%s: %v is left", c.reason, left)
		}
	}
}

func TestALinkInAnArchiveBecomesAPlainFile(t *testing.T) {
	header := zip.FileHeader{Name: "link"}
	header.SetMode(fs.ModeSymlink | 0o777)
	code := must(unpack(t.TempDir(), configOf(`{"py":"a.whl","className":"m"}`), zipWith(header, "..")))
	if mode := must(os.Lstat(filepath.Join(code.paths[0], "link"))).Mode(); !mode.IsRegular() {
		t.Error(mode)
	}
}

func TestAFileNameNeverLeavesItsFolder(t *testing.T) {
	for path, want := range map[string]string{`C:\work\f.py`: "f.py", "../../f.py": "f.py", "..": "function", "a/": "function"} {
		if got := FileName(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

// classFile has a long among its constants, and a field with an attribute, for the reader to step over.
func classFile(superclass, implemented, signature string) string {
	data := []byte("\xca\xfe\xba\xbe\x00\x00\x00\x3d")
	numbers := func(all ...int) {
		for _, number := range all {
			data = binary.BigEndian.AppendUint16(data, uint16(number))
		}
	}
	numbers(9)
	for _, text := range []string{superclass, implemented, "Signature", signature} {
		data = append(data, textTag)
		numbers(len(text))
		data = append(data, text...)
	}
	data = append(data, longTag, 0, 0, 0, 0, 0, 0, 0, 1, classTag, 0, 1, classTag, 0, 2)
	numbers(0, 7, 7, 1, 8)             // The flags, the class, its superclass and one interface.
	numbers(1, 0, 1, 1, 1, 3, 0, 2, 1) // A field with a signature of its own.
	numbers(0, 1, 3, 0, 2, 4)          // No methods, and the class's signature.
	return string(data)
}

const (
	object    = "Ljava/lang/Object;"
	text      = "Ljava/lang/String;"
	apiPrefix = "Lorg/apache/pulsar/functions/api/"
)

func generic(signature string) string { return classFile("java/lang/Object", "any", signature) }

func TestAJavaFunctionsTypesComeFromItsClass(t *testing.T) {
	base := generic("<A:" + object + "B::Ljava/io/Serializable;>" + object + apiPrefix + "Function<TB;TA;>;")
	derived := generic("Lp/Base<Ljava/lang/Void;" + text + ">;")
	for _, c := range []struct{ config, archive, want string }{
		{``, zipOf("p/F.class", generic(object+apiPrefix+"Function<"+text+"[B>;")), "java.lang.String [B"},
		{``, zipOf("p/F.class", classFile("java/lang/Object", "java/util/function/Function", "")), "java.lang.Object java.lang.Object"},
		{``, zipOf("p/F.class", derived, "p/Base.class", base), "java.lang.String java.lang.Void"},
		{
			`,"className":""`,
			zipOf("META-INF/services/pulsar-io.yaml", "functionClass: p.F", "p/F.class", derived,
				"META-INF/bundled-dependencies/base.jar", zipOf("p/Base.class", base)),
			"java.lang.String java.lang.Void",
		},
		{
			``,
			zipOf("p/F.class", generic(object+apiPrefix+"Function<Ljava/util/Map<**>;"+apiPrefix+"Record<Lp/Outer<*>.In;>;>;")),
			"java.util.Map p.Outer$In",
		},
		{
			`,"windowConfig":{"windowLengthCount":2}`,
			zipOf("p/F.class", generic(object+"Ljava/util/function/Function<Ljava/util/Collection<"+text+">;["+text+">;")),
			"java.lang.String [Ljava.lang.String;",
		},
		{``, zipOf("p/G.class", ""), "Function class p.F must be in class path"},
		{``, zipOf("p/F.class", generic("Lp/F;")), "Function class p.F does not implement the correct interface"},
		{``, zipOf("p/F.class", "text"), "Function class p.F cannot be read: it is not a well-formed class file"},
	} {
		code, err := unpack(t.TempDir(), configOf(`{"jar":"f.jar","className":"p.F"`+c.config+`}`), c.archive)
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = code.inputType + " " + code.outputType
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func FuzzParseClass(f *testing.F) {
	whole := generic("<A:" + object + ">" + object + apiPrefix + "Function<[[TA;Ljava/util/List<+TA;>;>;")
	for end := range len(whole) + 1 {
		f.Add([]byte(whole[:end]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		isCutShort := len(data) < len(whole) && strings.HasPrefix(whole, string(data))
		if _, err := parseClass(data); err == nil && isCutShort {
			t.Error("a class that was cut short was read")
		}
	})
}

func TestWhatJavaLacksIsNamed(t *testing.T) {
	home := t.TempDir()
	want := "Missing: " + filepath.Join(home, "instances", "java-instance.jar") + "; the jars of " +
		filepath.Join(home, "lib") + "; java on the PATH"
	if err := CheckJava(home, nil); api.StatusOf(err) != http.StatusBadRequest ||
		!strings.HasSuffix(err.Error(), want) {
		t.Error(err)
	}
}
