package binproto

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func (c *conn) topicsOfNamespace(request *pb.CommandGetTopicsOfNamespace) {
	var domains []names.Domain
	if request.GetMode() != pb.CommandGetTopicsOfNamespace_NON_PERSISTENT {
		domains = append(domains, names.Persistent)
	}
	if request.GetMode() != pb.CommandGetTopicsOfNamespace_PERSISTENT {
		domains = append(domains, names.NonPersistent)
	}
	pattern := c.topicPattern(request.GetTopicsPattern())
	list, err := c.listTopics(request.GetNamespace(), pattern, domains...)
	if err != nil {
		c.reply(request.GetRequestId(), err)
		return
	}
	hash := listHash(list)
	response := &pb.CommandGetTopicsOfNamespaceResponse{
		RequestId:  request.RequestId,
		Filtered:   new(pattern != nil),
		TopicsHash: &hash,
		Changed:    new(hash != request.GetTopicsHash()),
	}
	if response.GetChanged() {
		response.Topics = list
	}
	c.out.send(
		&pb.BaseCommand{
			Type:                         pb.BaseCommand_GET_TOPICS_OF_NAMESPACE_RESPONSE.Enum(),
			GetTopicsOfNamespaceResponse: response,
		},
	)
}

// topicPattern is nil if the client must filter the list itself, which it does for syntax that only Java knows, too.
func (c *conn) topicPattern(text string) *regexp.Regexp {
	if s := c.Engine.Settings(); text == "" || !s.PatternEvaluation || len(text) > int(s.PatternMaxLength) {
		return nil
	}
	if _, withoutScheme, ok := strings.Cut(text, "://"); ok {
		text = withoutScheme
	}
	pattern, err := regexp.Compile("^(?:" + text + ")$")
	if err != nil {
		return nil
	}
	return pattern
}

// listTopics returns full names in order, and none for a missing namespace.
// The pattern sees a name without its scheme and its partition suffix.
func (c *conn) listTopics(
	namespace string, pattern *regexp.Regexp, domains ...names.Domain,
) (list []string, err error) {
	ns, err := names.ParseNamespace(namespace)
	if err == nil {
		err = c.authorize(auth.GetTopics, auth.InNamespace(ns), "GetTopicsOfNamespace")
	}
	if err != nil {
		return nil, err
	}
	for _, domain := range domains {
		topics, err := c.Engine.Catalog.Topics.List(ns, domain)
		if err != nil && api.StatusOf(err) != http.StatusNotFound {
			return nil, err
		}
		for _, topic := range topics {
			if pattern == nil || pattern.MatchString(namespace+"/"+topic.Base().Local) {
				list = append(list, topic.String())
			}
		}
	}
	slices.Sort(list)
	return list, nil
}

// listHash is what clients compute of the list that they have.
func listHash(sorted []string) string {
	sum := crc32.Checksum([]byte(strings.Join(sorted, ",")), crc32.MakeTable(crc32.Castagnoli))
	return hex.EncodeToString(binary.LittleEndian.AppendUint32(nil, sum))
}
