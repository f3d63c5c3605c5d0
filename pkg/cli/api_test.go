package cli_test

import (
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// exported lists what a file declares for other packages, a line each, without the names of parameters.
func exported(file *ast.File) (lines []string) {
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		if function, ok := node.(*ast.FuncType); ok {
			dropNames(function.Params)
			dropNames(function.Results)
		}
		return true
	})
	add := func(prefix string, node ast.Node) {
		var text strings.Builder
		must(0, printer.Fprint(&text, token.NewFileSet(), node))
		lines = append(lines, prefix+strings.Join(strings.Fields(text.String()), " "))
	}
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			dropNames(d.Recv)
			d.Body = nil
			add("", d)
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				named, _ := spec.(*ast.TypeSpec)
				if named == nil || !isStruct(named) {
					add(d.Tok.String()+" ", spec)
					continue
				}
				add("struct ", named.Name)
				for _, field := range named.Type.(*ast.StructType).Fields.List {
					for _, name := range field.Names {
						add("field "+named.Name.Name+"."+name.Name+" ", field.Type)
					}
				}
			}
		}
	}
	return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "import ") })
}

func isStruct(spec *ast.TypeSpec) bool {
	_, ok := spec.Type.(*ast.StructType)
	return ok
}

func dropNames(list *ast.FieldList) {
	if list == nil {
		return
	}
	var fields []*ast.Field
	for _, field := range list.List {
		fields = append(fields, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
	}
	list.List = fields
}

// A line of testdata/api.txt is a promise, so this test has no flag that rewrites the file.
func TestTheExportedAPIIsTheRecordedOne(t *testing.T) {
	var got []string
	must(0, fs.WalkDir(os.DirFS(repository), "pkg", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "internal" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, line := range exported(must(parser.ParseFile(token.NewFileSet(), filepath.Join(repository, path), nil, 0))) {
				// A method of a type that is not exported is out of reach.
				if receiver, isMethod := strings.CutPrefix(line, "func ("); !isMethod ||
					ast.IsExported(strings.TrimPrefix(receiver, "*")) {
					got = append(got, filepath.ToSlash(filepath.Dir(path))+": "+line)
				}
			}
		}
		return err
	}))
	recorded := strings.FieldsFunc(
		string(must(os.ReadFile(filepath.Join(repository, "testdata", "api.txt")))),
		func(r rune) bool { return r == '\n' || r == '\r' },
	)
	for _, line := range recorded {
		if !slices.Contains(got, line) {
			t.Errorf("programs may depend on this, and it is gone: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(recorded, line) {
			t.Errorf("add this to testdata/api.txt, if it is meant to last for ever: %s", line)
		}
	}
}
