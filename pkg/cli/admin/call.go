package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// call is one run of a command.
type call struct {
	ctx     context.Context
	session *session
	flags   flags
	args    []string
	out     output.Printer
	// mask is set by --stable, and mayBeMissing by --if-exists.
	mask         mask
	mayBeMissing bool
	// isOneOfSeveral is set by --all-partitions, on the call for each partition.
	isOneOfSeveral bool

	// The command's target sets these.
	path      string
	namespace names.Namespace
	topic     names.Topic
}

// request fills in a template such as "DELETE ~/subscription/{--subscription}?force={--force}".
// ~ is the target's path, and {--flag} a flag's value. A query parameter whose flag has no value is left out.
// Any other text that comes from the user must be escaped before it goes into a template.
func (c *call) request(template string, body any) (rest.Request, error) {
	method, target, _ := strings.Cut(template, " ")
	path, query, _ := strings.Cut(target, "?")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		value, isFlag, _ := c.flagText(segment)
		switch {
		case i == 0 && segment == "~":
			segments[i] = c.path
		case isFlag && value == "":
			return rest.Request{}, cmdline.Usagef("The value of %s is empty", strings.Trim(segment, "{}"))
		case isFlag && segments[i-1] == "subscription" && c.topic.Local != "":
			segments[i] = rest.SubscriptionSegment(value)
		case isFlag:
			segments[i] = url.PathEscape(value)
		}
	}
	var pairs []string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		key, placeholder, _ := strings.Cut(pair, "=")
		if value, isFlag, hasValue := c.flagText(placeholder); !isFlag {
			pairs = append(pairs, pair)
		} else if hasValue {
			pairs = append(pairs, key+"="+url.QueryEscape(value))
		}
	}
	path = strings.Join(segments, "/")
	if slices.ContainsFunc(strings.Split(path, "/"), rest.IsDots) {
		return rest.Request{}, cmdline.Usagef(
			"A name cannot be '.' or '..', which a server reads as a step to another path",
		)
	}
	if len(pairs) > 0 {
		path += "?" + strings.Join(pairs, "&")
	}
	return rest.Request{Method: method, Path: path, Body: body}, nil
}

func (c *call) flagText(placeholder string) (text string, isFlag, hasValue bool) {
	if !strings.HasPrefix(placeholder, "{-") {
		return "", false, false
	}
	name := strings.Trim(placeholder, "{}")
	at := slices.IndexFunc(
		c.flags,
		func(flag cmdline.Flag) bool { return slices.Contains(flag.Describe().Names, name) },
	)
	if at < 0 {
		panic("a request names the flag " + name + ", which its command lacks")
	}
	if value := c.flags[at].Get(); value != nil {
		return fmt.Sprint(value), true, true
	}
	return "", true, false
}

func (c *call) send(template string, body any) (rest.Response, error) {
	request, err := c.request(template, body)
	if err != nil {
		return rest.Response{}, err
	}
	client, err := c.session.connect(c.ctx)
	if err != nil {
		return rest.Response{}, err
	}
	response, err := client.Do(c.ctx, request)
	if warning := response.Header.Get(api.WarningHeader); warning != "" {
		c.warn("%s", warning)
	}
	if c.mask != nil {
		response.Body = c.masked(response.Body)
	}
	return response, err
}

// change sends a request whose answer says nothing.
func (c *call) change(template string, body any) error {
	_, err := c.send(template, body)
	return err
}

// show prints the answer to a request without a body.
func (c *call) show(template string, format printer) error {
	response, err := c.send(template, nil)
	if err != nil {
		return err
	}
	return format(c.out, response.Body)
}

// fetch decodes the answer to a request without a body. An empty answer is the zero value.
func fetch[T any](c *call, template string) (result T, err error) {
	response, err := c.send(template, nil)
	if err != nil {
		return result, err
	}
	return rest.Decode[T](response)
}

// download leaves the file as it was unless the broker sends one.
func (c *call) download(template, path, success string) error {
	response, err := c.send(template, nil)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(path, response.Body, 0o666); err != nil {
		return err
	}
	return c.out.Result(output.Text(success))
}

// changeAndSay prints a message once a change is made.
func (c *call) changeAndSay(template string, body any, success string) error {
	if err := c.change(template, body); err != nil {
		return err
	}
	return c.out.Result(output.Text(success))
}

func (c *call) warn(format string, args ...any) { c.session.warn(format, args...) }

// confirm asks until it gets a yes or a no. The end of the input is neither, so it is a failure.
func (c *call) confirm(question string) (bool, error) {
	answers := bufio.NewScanner(c.session.Stdin)
	prompts := c.session.Stdout
	if c.out.Format != "" {
		prompts = c.session.Stderr
	}
	for {
		if _, err := io.WriteString(prompts, question+" (Y or N) "); err != nil {
			return false, err
		}
		if !answers.Scan() {
			return false, errors.Join(errors.New("no answer was given: pass --force to go ahead without one"),
				answers.Err())
		}
		switch strings.ToLower(strings.TrimSpace(answers.Text())) {
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}
