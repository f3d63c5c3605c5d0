package admin

import (
	"net/url"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// target is a command's positionals, and the path that they stand for.
type target struct {
	args []string
	// resolve checks them and sets call.path.
	resolve func(*call) error
}

// help explains the positionals whose form is not plain from their names.
func (t target) help() string {
	if slices.Contains(t.args, "topic") {
		return "\n\n<topic> is a name in public/default, tenant/namespace/name, or either domain's full name: [non-]persistent://tenant/namespace/name."
	}
	return ""
}

// named is one name under a collection, such as a tenant under /admin/v2/tenants.
func named(kind, collection string) target {
	return target{[]string{kind}, func(c *call) error {
		c.args[0] = names.Unquote(c.args[0])
		if c.args[0] == "" {
			return cmdline.Usagef("The %s's name is empty", kind)
		}
		c.path = collection + "/" + url.PathEscape(c.args[0])
		return nil
	}}
}

func onNamespace() target {
	return target{[]string{"tenant/namespace"}, func(c *call) (err error) {
		c.namespace, err = parseNamespace(c.args[0])
		c.path = rest.NamespacePath(c.namespace)
		return err
	}}
}

func onTopic() target {
	return target{[]string{"topic"}, func(c *call) (err error) {
		c.topic, err = parseTopic(c.args[0])
		c.namespace, c.path = c.topic.Namespace, rest.TopicPath(c.topic)
		return err
	}}
}

func onPersistentTopic() target { return onTopicIn(names.Persistent) }

func onTopicIn(domain names.Domain) target {
	return target{[]string{"topic"}, func(c *call) error {
		if err := onTopic().resolve(c); err != nil {
			return err
		}
		return checkDomain(c.topic, domain)
	}}
}

// parseNamespace and parseTopic take a name that is still in the quotes of Pulsar 2.9's lists, too.
func parseNamespace(text string) (names.Namespace, error) {
	return names.ParseNamespace(names.Unquote(text))
}

func parseTopic(text string) (names.Topic, error) { return names.ParseTopic(names.Unquote(text)) }

func parsePersistentTopic(text string) (names.Topic, error) {
	topic, err := parseTopic(text)
	if err != nil {
		return topic, err
	}
	return topic, checkDomain(topic, names.Persistent)
}

func checkDomain(topic names.Topic, domain names.Domain) error {
	if topic.Domain != domain {
		return cmdline.Usagef("Need to provide a %s topic name", domain)
	}
	return nil
}

// escapedPath puts a slash before each part.
func escapedPath(parts ...string) (path string) {
	for _, part := range parts {
		path += "/" + url.PathEscape(part)
	}
	return path
}
