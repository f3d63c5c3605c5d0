// Package names parses Pulsar's names of namespaces and topics.
package names

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxLength bounds a whole topic name, and every other name, in bytes.
const MaxLength = 4096

// PartitionSuffix stands between a partitioned topic's name and a partition's index.
const PartitionSuffix = "-partition-"

// GlobalCluster stands in the middle of a three-part namespace that belongs to no one cluster.
const GlobalCluster = "global"

// Domain says whether a topic stores its messages.
type Domain string

// The two domains.
const (
	Persistent    Domain = "persistent"
	NonPersistent Domain = "non-persistent"
)

// Domains lists them.
func Domains() []Domain { return []Domain{Persistent, NonPersistent} }

// InvalidError is a malformed name. Scripts match its text.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

func invalid(format string, args ...any) error { return InvalidError(fmt.Sprintf(format, args...)) }

// Valid reports whether s can name a tenant, a cluster or a namespace within its tenant.
func Valid(s string) bool {
	return s != "" && len(s) <= MaxLength && !strings.ContainsFunc(s, func(r rune) bool {
		isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune("-=:._", r)
	})
}

// Unquote removes the quotes that Pulsar 2.9 prints around a name, so that its lists can be fed back in.
func Unquote(s string) string {
	if len(s) > 2 && s[0] == '"' && s[len(s)-1] == '"' {
		return s[1 : len(s)-1]
	}
	return s
}

// Namespace is tenant/name, or tenant/cluster/name in the first version of the API.
type Namespace struct {
	Tenant, Cluster, Name string
}

// ParseNamespace reads a namespace of two or three parts.
func ParseNamespace(s string) (Namespace, error) {
	var ns Namespace
	parts := strings.Split(s, "/")
	switch len(parts) {
	case 2:
		ns = Namespace{Tenant: parts[0], Name: parts[1]}
	case 3:
		ns = Namespace{Tenant: parts[0], Cluster: parts[1], Name: parts[2]}
	default:
		return Namespace{}, invalid("Invalid namespace format. expected <tenant>/<namespace> but got: %q", s)
	}
	for _, part := range parts {
		if !Valid(part) {
			return Namespace{}, invalid("Invalid named entity: %q in %q may hold only letters, digits and -=:._",
				part, s)
		}
	}
	return ns, nil
}

// IsV1 reports whether the name has a cluster in the middle.
func (n Namespace) IsV1() bool { return n.Cluster != "" }

// IsLocal reports whether the name ties the namespace to one cluster.
func (n Namespace) IsLocal() bool { return n.IsV1() && n.Cluster != GlobalCluster }

func (n Namespace) String() string {
	if n.IsV1() {
		return n.Tenant + "/" + n.Cluster + "/" + n.Name
	}
	return n.Tenant + "/" + n.Name
}

// Topic is a topic's full name. A partition is a topic whose local name ends in its index.
type Topic struct {
	Domain    Domain
	Namespace Namespace
	Local     string
}

// ParseTopic reads a full name, tenant/namespace/topic, or a bare name in public/default.
func ParseTopic(s string) (Topic, error) {
	if len(s) > MaxLength {
		return Topic{}, invalid("Invalid topic name: it has %d bytes, and the limit is %d", len(s), MaxLength)
	}
	domain, rest, isFull := strings.Cut(s, "://")
	if !isFull {
		domain = string(Persistent)
		rest = s
		switch strings.Count(s, "/") {
		case 0:
			rest = "public/default/" + s
		case 2:
		default:
			return Topic{}, invalid("Invalid short topic name '%s', it should be in the format of "+
				"<tenant>/<namespace>/<topic> or <topic>", Printable(s))
		}
	}
	if domain == "topic" || domain == "segment" {
		return Topic{}, invalid("Invalid topic domain: %s:// is for Pulsar 5.0's scalable topics, "+
			"which pulsarkit neither stores nor reads: use a persistent:// topic", domain)
	}
	if Domain(domain) != Persistent && Domain(domain) != NonPersistent {
		return Topic{}, invalid("Invalid topic domain: '%s' is neither persistent nor non-persistent",
			Printable(domain))
	}
	parts := strings.SplitN(rest, "/", 4)
	if len(parts) < 3 {
		return Topic{}, invalid(
			"Invalid topic name: %s: the namespace is missing; expected %s://<tenant>/<namespace>/<topic>",
			Printable(s), domain,
		)
	}
	ns, err := ParseNamespace(strings.Join(parts[:len(parts)-1], "/"))
	if err != nil {
		return Topic{}, err
	}
	return ns.Topic(Domain(domain), parts[len(parts)-1])
}

// Topic names a topic in the namespace.
func (n Namespace) Topic(domain Domain, local string) (Topic, error) {
	topic := Topic{Domain: domain, Namespace: n, Local: local}
	switch size := len(topic.String()); {
	case size > MaxLength:
		return Topic{}, invalid("Invalid topic name: it has %d bytes, and the limit is %d", size, MaxLength)
	case strings.TrimSpace(local) == "":
		return Topic{}, invalid("Invalid topic name: %s. Topic local name must not be blank.",
			Printable(topic.String()))
	case !utf8.ValidString(local):
		return Topic{}, invalid("Invalid topic name: %s is not UTF-8", Printable(topic.String()))
	case !n.IsV1() && strings.Contains(local, "/"):
		// Its full name would read as a topic of another, three-part namespace.
		return Topic{}, invalid("Invalid topic name: %s has a slash in its local name", Printable(topic.String()))
	}
	return topic, nil
}

// Printable keeps an error on one line, whatever the name holds.
func Printable(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func (t Topic) String() string {
	return string(t.Domain) + "://" + t.Namespace.String() + "/" + t.Local
}

// Path is domain/namespace/topic as it stands in a URL, where Pulsar form-encodes the local name.
func (t Topic) Path() string {
	return string(t.Domain) + "/" + t.Namespace.String() + "/" + url.QueryEscape(t.Local)
}

// IsPersistent reports whether the topic stores its messages.
func (t Topic) IsPersistent() bool { return t.Domain == Persistent }

// Partition names one partition of a partitioned topic.
func (t Topic) Partition(index int) Topic {
	t.Local += PartitionSuffix + strconv.Itoa(index)
	return t
}

// CutPartition returns the partitioned topic and the index of a partition, or the topic itself and -1.
func (t Topic) CutPartition() (Topic, int) {
	at := strings.LastIndex(t.Local, PartitionSuffix)
	if at < 0 {
		return t, -1
	}
	digits := t.Local[at+len(PartitionSuffix):]
	index, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || index < 0 || strconv.FormatInt(index, 10) != digits {
		return t, -1
	}
	t.Local = t.Local[:at]
	return t, int(index)
}

// Base is the name that a topic shares with its sibling partitions: policies, grants and schemas belong to it.
func (t Topic) Base() Topic {
	base, _ := t.CutPartition()
	return base
}
