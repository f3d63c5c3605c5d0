// Package contexts keeps named sets of a broker's addresses and credentials, in a file that only its user can read.
//
// No error quotes the file's text, which may hold secrets. Only Change writes the file, under a lock and by a rename,
// so a reader needs no lock.
package contexts

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Context has client.conf's settings for reaching one broker, under their names there.
type Context struct {
	Name             string `json:"name" yaml:"name"`
	WebServiceURL    string `json:"webServiceUrl,omitzero" yaml:"webServiceUrl,omitempty"`
	BrokerServiceURL string `json:"brokerServiceUrl,omitzero" yaml:"brokerServiceUrl,omitempty"`
	AuthPlugin       string `json:"authPlugin,omitzero" yaml:"authPlugin,omitempty"`
	AuthParams       string `json:"authParams,omitzero" yaml:"authParams,omitempty"`
	TrustCertsFile   string `json:"tlsTrustCertsFilePath,omitzero" yaml:"tlsTrustCertsFilePath,omitempty"`
	CertificateFile  string `json:"tlsCertificateFilePath,omitzero" yaml:"tlsCertificateFilePath,omitempty"`
	KeyFile          string `json:"tlsKeyFilePath,omitzero" yaml:"tlsKeyFilePath,omitempty"`
	AllowInsecure    bool   `json:"tlsAllowInsecureConnection,omitzero" yaml:"tlsAllowInsecureConnection,omitempty"`
	// VerifyHostname is nil unless the user has said, and then counts as true.
	VerifyHostname *bool `json:"tlsEnableHostnameVerification,omitzero" yaml:"tlsEnableHostnameVerification,omitempty"`
}

// Settings returns the context as client.conf would have it.
func (c *Context) Settings() map[string]string {
	return map[string]string{
		"webServiceUrl":                 c.WebServiceURL,
		"brokerServiceUrl":              c.BrokerServiceURL,
		"authPlugin":                    c.AuthPlugin,
		"authParams":                    c.AuthParams,
		"tlsTrustCertsFilePath":         c.TrustCertsFile,
		"tlsCertificateFilePath":        c.CertificateFile,
		"tlsKeyFilePath":                c.KeyFile,
		"tlsAllowInsecureConnection":    strconv.FormatBool(c.AllowInsecure),
		"tlsEnableHostnameVerification": strconv.FormatBool(c.VerifyHostname == nil || *c.VerifyHostname),
	}
}

// WithoutSecrets returns a copy that may be printed.
func (c *Context) WithoutSecrets() Context {
	shown := *c
	if shown.AuthParams != "" {
		shown.AuthParams = "(hidden)"
	}
	shown.WebServiceURL, shown.BrokerServiceURL = rest.WithoutPassword(
		c.WebServiceURL,
	), rest.WithoutPassword(c.BrokerServiceURL)
	return shown
}

// File is all the contexts.
type File struct {
	// Current names the one that commands use unless they are told otherwise, if any.
	Current  string     `yaml:"current"`
	Contexts []*Context `yaml:"contexts"`
}

// Names lists the contexts.
func (f *File) Names() (all []string) {
	for _, context := range f.Contexts {
		all = append(all, context.Name)
	}
	return all
}

// MissingError is a name that no context has.
type MissingError string

func (e MissingError) Error() string { return string(e) }

// Find returns a MissingError if there is no such context.
func (f *File) Find(name string) (*Context, error) {
	if at := slices.Index(f.Names(), name); at >= 0 {
		return f.Contexts[at], nil
	}
	hint := "create it with 'pulsar-admin contexts set'"
	if len(f.Contexts) > 0 {
		hint = "the contexts are " + strings.Join(f.Names(), ", ")
	}
	return nil, MissingError(fmt.Sprintf("there is no context %q: %s", name, hint))
}

// FindOrAdd returns the context, to be changed in place.
func (f *File) FindOrAdd(name string) *Context {
	context, err := f.Find(name)
	if err != nil {
		context = &Context{Name: name}
		f.Contexts = append(f.Contexts, context)
		slices.SortFunc(f.Contexts, func(a, b *Context) int { return strings.Compare(a.Name, b.Name) })
	}
	return context
}

// Use makes a context the current one.
func (f *File) Use(name string) error {
	if _, err := f.Find(name); err != nil {
		return err
	}
	f.Current = name
	return nil
}

// Delete removes a context. If that was the current one, none is.
func (f *File) Delete(name string) error {
	context, err := f.Find(name)
	if err != nil {
		return err
	}
	f.Contexts = slices.DeleteFunc(f.Contexts, func(other *Context) bool { return other == context })
	if f.Current == name {
		f.Current = ""
	}
	return nil
}

func (f *File) check() error {
	if slices.Contains(f.Contexts, nil) {
		return errors.New("a context is empty")
	}
	for i, context := range f.Contexts {
		switch {
		case !names.Valid(context.Name):
			return errors.New("a context needs a name of letters, digits and -=:._")
		case slices.Index(f.Names(), context.Name) < i:
			return fmt.Errorf("two contexts have the name %s", context.Name)
		case context.WebServiceURL == "" && context.BrokerServiceURL == "":
			return fmt.Errorf(
				"the context %s needs an address: --admin-url (webServiceUrl), --url (brokerServiceUrl) or both",
				context.Name,
			)
		}
	}
	return nil
}
