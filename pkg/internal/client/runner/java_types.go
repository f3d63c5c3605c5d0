package runner

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// The interfaces that a Java function may implement.
const (
	pulsarFunction = "org.apache.pulsar.functions.api.Function"
	windowFunction = "org.apache.pulsar.functions.api.WindowFunction"
	plainFunction  = "java.util.function.Function"
)

// maxAncestors bounds the search through a class's supertypes, which a malformed jar could make a circle.
const maxAncestors = 1000

// prepareJava finds the classes that the function takes and returns, from which its instance chooses the schemas.
func (c *Code) prepareJava(config function.Config) error {
	limit := newAllowance()
	archive, err := limit.open(c.file)
	if err != nil {
		return err
	}
	defer closeAll(archive)
	if c.ClassName == "" {
		c.ClassName = declaredClass(archive)
	}
	if c.ClassName == "" {
		return function.Refuse("Function class name is not provided.")
	}
	path := &classPath{archive: &archive.Reader, limit: limit}
	if _, err := path.load(c.ClassName); errors.Is(err, fs.ErrNotExist) {
		return function.Refuse("Function class %s must be in class path", c.ClassName)
	} else if err != nil {
		return function.Refuse("Function class %s cannot be read: %v", c.ClassName, err)
	}
	implemented, found := path.findInterface(javaType{name: c.ClassName})
	if !found {
		return function.Refuse("Function class %s does not implement the correct interface", c.ClassName)
	}
	input := implemented.argument(0)
	if config.Window != nil && implemented.name != windowFunction {
		if len(input.arguments) != 1 {
			return function.Refuse("Window function must take a collection as input")
		}
		input = input.argument(0)
	}
	output := implemented.argument(1)
	for _, wrapper := range []string{"org.apache.pulsar.functions.api.Record", "java.util.concurrent.CompletableFuture"} {
		if output.name == wrapper {
			output = output.argument(0)
		}
	}
	c.inputType = input.name
	c.outputType = output.name
	return nil
}

// ReadsAsText reports whether a Java instance reads an input with the schema STRING.
func (c *Code) ReadsAsText(input function.Input) bool {
	isByType := input.SerdeClassName == "" && (input.SchemaType == "" || strings.EqualFold(input.SchemaType, "string"))
	return c.inputType == "java.lang.String" && isByType
}

// declaredClass is the class that a NAR file names as its function, if it does.
func declaredClass(archive fs.FS) string {
	var declared struct {
		Class string `yaml:"functionClass"`
	}
	data, err := fs.ReadFile(archive, "META-INF/services/pulsar-io.yaml")
	if err != nil || yaml.Unmarshal(data, &declared) != nil {
		return ""
	}
	return declared.Class
}

// classPath is a jar, or a NAR file with the jars that it bundles.
type classPath struct {
	archive *zip.Reader
	limit   *allowance
	// bundled is read when a class is first missing from the archive itself.
	bundled   []*zip.Reader
	isIndexed bool
}

func (p *classPath) load(name string) (javaClass, error) {
	file := strings.ReplaceAll(name, ".", "/") + ".class"
	data, err := fs.ReadFile(p.archive, file)
	if err == nil {
		return parseClass(data)
	}
	if err := p.index(); err != nil {
		return javaClass{}, err
	}
	for _, jar := range p.bundled {
		if data, err := fs.ReadFile(jar, file); err == nil {
			return parseClass(data)
		}
	}
	return javaClass{}, fs.ErrNotExist
}

func (p *classPath) index() error {
	if p.isIndexed {
		return nil
	}
	p.isIndexed = true
	names, _ := fs.Glob(p.archive, "META-INF/bundled-dependencies/*.jar") // The pattern is well formed.
	for _, name := range names {
		data, err := fs.ReadFile(p.archive, name)
		if err != nil {
			return err
		}
		jar, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return err
		}
		if err := p.limit.charge(name, jar.File); err != nil {
			return err
		}
		p.bundled = append(p.bundled, jar)
	}
	return nil
}

// findInterface goes through the supertypes, the nearest first, and fills in their type variables on the way.
func (p *classPath) findInterface(start javaType) (javaType, bool) {
	waiting := []javaType{start}
	for at := 0; at < min(len(waiting), maxAncestors); at++ {
		current := waiting[at]
		if slices.Contains([]string{pulsarFunction, windowFunction, plainFunction}, current.name) {
			return current, true
		}
		if current.name == "java.util.function.UnaryOperator" {
			same := current.argument(0)
			return javaType{name: plainFunction, arguments: []javaType{same, same}}, true
		}
		if strings.HasPrefix(current.name, "java.") {
			continue
		}
		class, err := p.load(current.name)
		if err != nil {
			continue // It may be a class of Pulsar's, and another supertype the one that matters.
		}
		for _, supertype := range class.supertypes {
			waiting = append(waiting, supertype.bound(class.variables, current))
		}
	}
	return javaType{}, false
}

// javaType is a class with its type arguments, or a type variable.
type javaType struct {
	name       string
	arguments  []javaType
	isVariable bool
}

// argument is Object where the code gives none.
func (t javaType) argument(index int) javaType {
	if index < 0 || index >= len(t.arguments) {
		return javaType{name: "java.lang.Object"}
	}
	return t.arguments[index]
}

// bound replaces the variables of a class with the arguments that it was given.
func (t javaType) bound(variables []string, given javaType) javaType {
	if t.isVariable {
		return given.argument(slices.Index(variables, t.name))
	}
	result := javaType{name: t.name}
	for _, argument := range t.arguments {
		result.arguments = append(result.arguments, argument.bound(variables, given))
	}
	return result
}
