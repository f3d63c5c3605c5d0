package setup

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// This file has the section "functions" of a file. A function's keys are those of Pulsar's own config files.

// The keys that hold the code itself. Without them, py, go or jar is the path of its file.
const (
	codeKey       = "code"
	codeBase64Key = "codeBase64"
)

// deployable is a function with its code. Unlike other resources it is changed whole, by one request.
type deployable struct {
	id
	line int
	// given is what the file says, and complete has the defaults too. Their CodePath is the name of the file.
	given, complete function.Config
	code            []byte
}

func functionID(name function.Name) id {
	return id{kind: Function, name: name.String(), namespace: name.Namespace}
}

// parseFunctionName takes a lone name for one in public/default.
func parseFunctionName(text string) (function.Name, error) {
	parts := strings.Split(text, "/")
	name := function.NameOf("public", "default", text)
	if len(parts) == 3 {
		name = function.NameOf(parts[0], parts[1], parts[2])
	}
	_, err := names.ParseNamespace(name.Namespace.String())
	return name, cmp.Or(name.Check(), err)
}

// configKeys are those of function.Config, but for the three that the function's name gives.
func configKeys() (keys []string) {
	for field := range reflect.TypeFor[function.Config]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !slices.Contains([]string{"tenant", "namespace", "name"}, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *parser) functions(section pair) {
	p.hasFunctions = true
	for _, given := range p.pairs(section.value) {
		name, err := parseFunctionName(given.key)
		if err != nil {
			p.add(given.line, "%v", err)
			continue
		}
		f := &deployable{id: functionID(name), line: given.line}
		if first := findFunction(p.deployables, f.id); first != nil {
			p.add(given.line, "the %s is given on line %d too", f, first.line)
		}
		mistakesBefore := len(p.list)
		for _, pair := range p.pairs(given.value) {
			p.functionValue(f, pair)
		}
		if len(p.list) > mistakesBefore {
			continue
		}
		if err := f.finish(name, p.dir); err != nil {
			p.add(given.line, "%s: %v", f, err)
			continue
		}
		p.deployables = append(p.deployables, f)
	}
}

func findFunction(list []*deployable, i id) *deployable {
	if at := slices.IndexFunc(list, func(f *deployable) bool { return f.id == i }); at >= 0 {
		return list[at]
	}
	return nil
}

func (p *parser) functionValue(f *deployable, given pair) {
	keys := append(configKeys(), codeKey, codeBase64Key)
	switch {
	case !slices.Contains(keys, given.key):
		p.unknown(given, keys)
	case given.key == codeKey || given.key == codeBase64Key:
		text, _ := p.scalar(given.value, "text")
		f.code = append([]byte{}, text...)
		if given.key == codeKey {
			return
		}
		var err error
		f.code, err = base64.StdEncoding.DecodeString(text)
		if err != nil {
			p.add(given.line, "%s: %v", given.key, err)
		}
	default:
		value := p.json(given.value, 0)
		if given.key == "inputs" && value.Kind == output.String {
			value = output.ArrayOf(value)
		}
		document := []byte(output.Value{Kind: output.Object}.With(given.key, value).Compact())
		if err := cmp.Or(api.Unmarshal(document, &f.given), unknownField(document)); err != nil {
			p.add(given.line, "%s: %v", given.key, err)
		}
	}
}

// unknownField finds a misspelled key inside a value, which a broker would pass over.
func unknownField(document []byte) error {
	decoder := json.NewDecoder(strings.NewReader(string(document)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(new(function.Config)); err != nil && strings.Contains(err.Error(), "unknown field") {
		return function.Refuse("%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// finish reads the code, unless the set-up file holds it, and checks the config.
func (f *deployable) finish(name function.Name, dir string) (err error) {
	f.given = f.given.Named(name)
	path := f.given.CodePath()
	if len(
		slices.DeleteFunc([]string{f.given.Py, f.given.Go, f.given.Jar}, func(p string) bool { return p == "" }),
	) != 1 {
		return function.Refuse("it needs exactly one of py, go and jar, which names its file")
	}
	f.complete, err = f.given.Complete()
	if err != nil {
		return err
	}
	f.complete = f.complete.WithCodePath(runner.FileName(path))
	f.given.Runtime = f.complete.Runtime
	f.given = f.given.WithCodePath(f.complete.CodePath())
	if f.code != nil {
		return nil
	}
	if err := userpath.Check(path); err != nil {
		return err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	f.code, err = os.ReadFile(path)
	return err
}

// show leaves out what is at its default.
func (f *deployable) show() output.Value {
	config := f.complete
	plain, _ := function.Config{Go: "any", Inputs: []string{"any"}}.Complete() // That is a sound config.
	defaults := configValue(plain)
	plainInput := defaults.Field("inputSpecs").Field("any").Compact()
	config.InputSpecs = map[string]function.Input{}
	for _, input := range f.complete.InputNames() {
		if spec, _ := output.ValueOf(f.complete.InputSpecs[input]); spec.Compact() == plainInput {
			config.Inputs = append(config.Inputs, input)
		} else {
			config.InputSpecs[input] = f.complete.InputSpecs[input]
		}
	}
	if len(config.InputSpecs) == 0 {
		config.InputSpecs = nil
	}
	all := configValue(config)
	shown := all.Pick("py", "go", "jar").WithoutNulls()
	for _, field := range all.Items {
		isImplied := slices.Contains([]string{"tenant", "namespace", "name", "runtime"}, field.Key)
		if !isImplied && field.Compact() != defaults.Field(field.Key).Compact() {
			shown = shown.With(field.Key, field)
		}
	}
	shown.Key = f.name
	if utf8.Valid(f.code) && filepath.Ext(config.CodePath()) == ".py" {
		return shown.With(codeKey, output.Text(string(f.code)))
	}
	return shown.With(codeBase64Key, output.Text(base64.StdEncoding.EncodeToString(f.code)))
}

func configValue(config function.Config) output.Value {
	value, _ := output.ValueOf(config) // It has been read from JSON.
	return value
}
