// Package suggest finds the names that a shell may complete a word to, on a live broker.
package suggest

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/contexts"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// patience is how long a user who has pressed Tab waits for a broker.
const patience = 700 * time.Millisecond

// Names returns the completer of a program.
// It calls connect only for a word that needs the broker, and fails in silence.
func Names(env home.Env, connect func(context.Context) (*rest.Client, error)) cmdline.Completer {
	return func(ctx context.Context, word cmdline.Word) ([]string, bool) {
		var list func(lister, context.Context, cmdline.Word) []string
		switch word.Role {
		case "context", "--context":
			file, err := contexts.Read(env)
			if err != nil {
				return nil, true
			}
			return file.Names(), true
		case "tenant", "--tenant":
			list = func(l lister, ctx context.Context, _ cmdline.Word) []string { return l.get(ctx, "/admin/v2/tenants") }
		case "tenant/namespace":
			list = func(l lister, ctx context.Context, w cmdline.Word) []string { return l.path(ctx, "", w.Prefix, 2) }
		case "name...":
			list = func(l lister, ctx context.Context, w cmdline.Word) []string {
				return l.path(ctx, "", w.Prefix, strings.Count(w.Prefix, "/")+1)
			}
		case "topic", "topic|namespace", "--drained":
			list = lister.topics
		case "--subscription", "--subscription-name":
			list = lister.subscriptions
		default:
			return nil, false
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		client, err := connect(ctx)
		if err != nil {
			return nil, true
		}
		// A tab or a line end in a name would be read as a part of the shell's protocol.
		return slices.DeleteFunc(
			list(lister{client}, ctx, word),
			func(name string) bool { return strings.ContainsFunc(name, unicode.IsControl) },
		), true
	}
}

type lister struct{ client *rest.Client }

func (l lister) get(ctx context.Context, path string) []string {
	list, _ := rest.Get[[]string](ctx, l.client, path)
	slices.Sort(list)
	return list
}

// path completes the last part of tenant/namespace/topic. A name of fewer parts than are wanted ends in a slash.
func (l lister) path(ctx context.Context, scheme, prefix string, wanted int) (found []string) {
	parts := strings.Split(prefix, "/")
	switch ns, err := names.ParseNamespace(strings.Join(parts[:len(parts)-1], "/")); {
	case len(parts) == 1:
		found = l.get(ctx, "/admin/v2/tenants")
	case len(parts) == 2 && names.Valid(parts[0]):
		found = l.get(ctx, "/admin/v2/namespaces/"+parts[0])
	case err == nil && len(parts) <= wanted:
		for _, local := range l.topicsIn(ctx, ns, scheme, parts[len(parts)-1]) {
			found = append(found, ns.String()+"/"+local)
		}
	}
	for i := range found {
		found[i] = scheme + found[i]
		if len(parts) < wanted {
			found[i] += "/"
		}
	}
	return found
}

// topicsIn offers the partitions of a topic only to one who has begun to type the suffix.
func (l lister) topicsIn(ctx context.Context, ns names.Namespace, scheme, prefix string) (locals []string) {
	domain := names.Persistent
	if scheme == string(names.NonPersistent)+"://" {
		domain = names.NonPersistent
	}
	for _, name := range slices.Concat(l.get(ctx, rest.DomainPath(ns, domain)), l.get(ctx, rest.DomainPath(ns, domain)+"/partitioned")) {
		if topic, err := names.ParseTopic(name); err == nil &&
			(topic == topic.Base() || strings.HasPrefix(prefix, topic.Base().Local+"-p")) {
			locals = append(locals, topic.Local)
		}
	}
	slices.Sort(locals)
	return locals
}

func (l lister) topics(ctx context.Context, word cmdline.Word) []string {
	if domain, rest, ok := strings.Cut(word.Prefix, "://"); ok {
		return l.path(ctx, domain+"://", rest, 3)
	}
	found := l.path(ctx, "", word.Prefix, 3)
	if strings.Contains(word.Prefix, "/") || found == nil {
		return found
	}
	found = append(l.topicsIn(ctx, names.Namespace{Tenant: "public", Name: "default"}, "", word.Prefix), found...)
	if word.Prefix != "" {
		found = append(found, string(names.Persistent)+"://", string(names.NonPersistent)+"://")
	}
	return found
}

func (l lister) subscriptions(ctx context.Context, word cmdline.Word) []string {
	for _, role := range []string{"topic", "topic|namespace", "--drained"} {
		if topic, err := names.ParseTopic(word.Earlier[role]); err == nil {
			return l.get(ctx, rest.TopicPath(topic)+"/subscriptions")
		}
	}
	return nil
}
