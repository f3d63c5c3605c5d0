package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

const builtInScheme = "builtin://"

// deployment is the settings of one component, and the flags that fill them in.
type deployment struct {
	document any
	common   *commonConfig
	settings overrides
	// finish checks the document, and returns the file or the URL of its code, if it has one.
	finish func(c *call, isNew bool) (code string, err error)
}

// read fills the document in from the flags, and returns what finish does.
func (d deployment) read(c *call, isNew bool) (code string, err error) {
	if err := d.settings.apply(c); err != nil {
		return "", err
	}
	if err := d.common.complete(); err != nil {
		return "", err
	}
	return d.finish(c, isNew)
}

func (d deployment) send(c *call, kind component, method, success string, more ...rest.Part) error {
	code, err := d.read(c, method == http.MethodPost)
	if err != nil {
		return err
	}
	c.path, err = d.common.path(kind)
	if err != nil {
		return err
	}
	form := append(rest.Form{{Name: kind.noun + "Config", Value: d.document}}, more...)
	switch {
	case code == "" || strings.HasPrefix(code, builtInScheme):
	case strings.Contains(code, "://") || strings.HasPrefix(code, "file:"):
		form = append(form, rest.Part{Name: "url", Value: code})
	default:
		form = append(form, rest.Part{Name: "data", Value: rest.File(code)})
	}
	return c.changeAndSay(method+" ~", form, success)
}

type builtIn struct{ Name, Description, SourceClass, SinkClass string }

// fetchBuiltIns leaves out the connectors that work only in the other direction.
func (kind component) fetchBuiltIns(c *call) ([]builtIn, error) {
	all, err := fetch[[]builtIn](c, "GET "+kind.root+kind.builtIns)
	return slices.DeleteFunc(all, func(b builtIn) bool {
		return kind.noun == "source" && b.SourceClass == "" || kind.noun == "sink" && b.SinkClass == ""
	}), err
}

func (kind component) listBuiltIns(c *call) error {
	all, err := kind.fetchBuiltIns(c)
	if err != nil {
		return err
	}
	var text strings.Builder
	list := output.ArrayOf()
	for _, b := range all {
		list.Items = append(
			list.Items,
			output.ObjectOf(map[string]string{"name": b.Name, "description": b.Description}).
				Pick("name", "description"),
		)
		fmt.Fprintf(&text, "%s\n%s\n%s\n", b.Name, output.Wrap(b.Description, 80), strings.Repeat("-", 40))
	}
	return c.out.Either(list, text.String())
}

func (kind component) checkBuiltIn(c *call, name string) error {
	all, err := kind.fetchBuiltIns(c)
	var available []string
	for _, b := range all {
		available = append(available, b.Name)
	}
	if err == nil && !slices.Contains(available, name) {
		return cmdline.Usagef("Invalid %s type %s: the cluster has %v", kind.noun, cmdline.Quote(name), available)
	}
	return err
}
