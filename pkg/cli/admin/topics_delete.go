package admin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func topicDeletionFlags() flags {
	return flags{
		cmdline.Bool("-f,--force", "Disconnect its producers and consumers first"),
		cmdline.Bool("-d,--deleteSchema", "The schema is deleted with or without this").Hidden(),
	}
}

func deleteTopics(c *call, byPattern, inFile bool) error {
	const deletion = "?force={--force}&deleteSchema=true"
	find := matchingTopics
	switch {
	case byPattern && inFile:
		return cmdline.Usagef("--regex and --from-file are two ways to name the topics: give one of them")
	case inFile:
		find = topicsInFile
	default:
		if err := onTopic().resolve(c); err != nil {
			return err
		}
		if !byPattern {
			return c.change("DELETE ~"+deletion, nil)
		}
	}
	topics, err := find(c)
	if err != nil {
		return err
	}
	var refusals []string
	for _, topic := range topics {
		if err := c.unlessMissing(c.change("DELETE "+rest.TopicPath(topic)+deletion, nil)); api.StatusOf(err) != 0 {
			refusals = append(refusals, fmt.Sprintf("Failed to delete topic: %s. %v", topic, err))
		} else if err != nil {
			return err
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s\n%d of %d topics were not deleted",
			strings.Join(refusals, "\n"), len(refusals), len(topics))
	}
	return nil
}

func matchingTopics(c *call) ([]names.Topic, error) {
	pattern, err := regexp.Compile(c.topic.String())
	if err != nil {
		return nil, cmdline.Usagef("Invalid pattern: %v", err)
	}
	all, err := topicsIn(c, c.namespace, "", everyTopic)
	if err != nil {
		return nil, err
	}
	pattern.Longest()
	return parseTopics(slices.DeleteFunc(all, func(name string) bool { return pattern.FindString(name) != name }))
}

func topicsInFile(c *call) ([]names.Topic, error) {
	text, err := source.ReadTextFile(c.args[0])
	if err != nil {
		return nil, fmt.Errorf("read the list of topics: %w", err)
	}
	var lines []string
	for line := range strings.SplitSeq(string(text), "\n") {
		if name := strings.TrimSpace(line); name != "" {
			lines = append(lines, names.Unquote(name))
		}
	}
	return parseTopics(lines)
}
