package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

const packagesRoot = "/admin/v3/packages/"

func packageTypes() []string { return []string{"function", "source", "sink"} }

// onPackage stands for one version, which is "latest" unless the name has another, or else for all of them.
func onPackage(oneVersion bool) target {
	form := "type://tenant/namespace/name"
	if oneVersion {
		form += "[@version]"
	}
	return target{[]string{form}, func(c *call) error {
		kind, path, _ := strings.Cut(c.args[0], "://")
		path, version, _ := strings.Cut(path, "@")
		parts := strings.Split(path, "/")
		kind = strings.ToLower(kind)
		if !slices.Contains(packageTypes(), kind) || len(parts) != 3 || slices.Contains(parts, "") {
			return cmdline.Usagef("Invalid package name %s: expected %s, where the type is function, source or sink",
				cmdline.Quote(c.args[0]), form)
		}
		if oneVersion {
			parts = append(parts, cmp.Or(version, "latest"))
		}
		c.path = packagesRoot + kind + escapedPath(parts...)
		return nil
	}}
}

type packageMetadata struct {
	Description      string            `json:"description"`
	Contact          *string           `json:"contact,omitzero"`
	CreateTime       int64             `json:"createTime"`
	ModificationTime int64             `json:"modificationTime"`
	Properties       map[string]string `json:"properties"`
}

func packageCommands() []command {
	version := onPackage(true)
	kind := cmdline.EnumAnyCase("--type", "The type of package", packageTypes()...).Required()
	file := cmdline.Path("--path", "The file").Required()
	description := cmdline.String("-d,--description", "What the package is").Required()
	contact := cmdline.String("-c,--contact", "Who looks after it")
	properties := cmdline.Map("--properties,-P", "A property of the package")
	metadata := func() packageMetadata {
		return packageMetadata{
			Description: description.Value,
			Contact:     contact.Pointer(),
			Properties:  pairsIn(properties),
		}
	}
	ns := target{[]string{"tenant/namespace"}, func(c *call) error {
		namespace, err := parseNamespace(c.args[0])
		c.path = packagesRoot + kind.Value + "/" + namespace.String()
		return err
	}}
	return []command{
		{
			Name:  "list",
			Short: "List a namespace's packages of one type",
			On:    ns,
			Flags: flags{kind},
			Call:  "GET ~",
			Print: asSorted,
		},
		{
			Name:  "list-versions",
			Short: "List a package's versions",
			On:    onPackage(false),
			Call:  "GET ~",
			Print: asLines,
		},
		{
			Name:    "upload",
			Short:   "Store a file as a version of a package",
			On:      version,
			Flags:   flags{file, description, contact, properties},
			Example: "pulsar-admin packages upload function://acme/shop/shout@1.0 --path shout.jar --description 'Adds a mark'",
			Run: func(c *call) error {
				return c.changeAndSay(
					"POST ~",
					rest.Form{{Name: "file", Value: rest.File(file.Value)}, {Name: "metadata", Value: metadata()}},
					fmt.Sprintf("The package '%s' uploaded from path '%s' successfully", c.args[0], file.Value),
				)
			},
		},
		{
			Name: "download", Short: "Save a version of a package as a file", On: version, Flags: flags{file},
			Run: func(c *call) error {
				return c.download(
					"GET ~",
					file.Value,
					fmt.Sprintf("The package '%s' downloaded to path '%s' successfully", c.args[0], file.Value),
				)
			},
		},
		{
			Name:  "get-metadata",
			Short: "Show a package's description and properties",
			On:    version,
			Call:  "GET ~/metadata",
			Print: asJSON,
		},
		{
			Name:  "update-metadata",
			Short: "Replace a package's description and properties",
			On:    version,
			Flags: flags{description, contact, properties},
			Run: func(c *call) error {
				return c.changeAndSay(
					"PUT ~/metadata",
					metadata(),
					fmt.Sprintf("The metadata of the package '%s' updated successfully", c.args[0]),
				)
			},
		},
		{
			Name: "delete", Short: "Delete a version of a package", On: version,
			Run: func(c *call) error {
				return c.changeAndSay("DELETE ~", nil, fmt.Sprintf("The package '%s' deleted successfully", c.args[0]))
			},
		},
	}
}
