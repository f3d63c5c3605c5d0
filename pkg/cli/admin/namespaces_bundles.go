package admin

import (
	"net/url"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// bundleVerbs act on a namespace's topics: on all of them, or on those of one bundle.
func bundleVerbs() verbs {
	const bundleHelp = "One bundle, such as 0x00000000_0x40000000"
	bundle := cmdline.String("--bundle,-b", bundleHelp)
	within := func(template string) string {
		if bundle.Given {
			return strings.Replace(template, "~", "~/{--bundle}", 1)
		}
		return template
	}
	destination := cmdline.String("--destinationBroker,-d", "The broker that is to take the bundle")
	subscription := cmdline.String("--sub,-s", "The subscription").Required()
	only := cmdline.String("--sub,-s", "Only this subscription's backlog")
	force := cmdline.Bool("--force,-force", "Do not ask first")
	required := cmdline.String("--bundle,-b", bundleHelp).Required()
	topics := cmdline.RepeatedString("--topic-list,-tl", "topic", "Only this topic")
	return verbs{
		{Name: "bundles", Short: "Show the boundaries of a namespace's bundles", Call: "GET ~/bundles", Print: asJSON},
		splitBundleCommand(),
		command{
			Name:  "get-topic-positions",
			Short: "Show where in a bundle its topics fall",
			Flags: flags{required, topics},
			Call:  "GET ~/{--bundle}/topicHashPositions",
			Print: asJSON,
		}.withCall(func(_ *call, template string) (string, error) {
			return template + "?" + url.Values{"topics": topics.Value}.Encode(), nil
		}),
		command{
			Name:  "unload",
			Short: "Close a namespace's topics, so that their clients look them up again",
			Flags: flags{bundle, destination},
			Call:  "PUT ~/unload?destinationBroker={--destinationBroker}",
		}.withCall(func(_ *call, template string) (string, error) {
			if !bundle.Given && strings.TrimSpace(destination.Value) != "" {
				return "", cmdline.Usagef("--destinationBroker needs --bundle")
			}
			return within(template), nil
		}),
		{
			Name: "unsubscribe", Short: "Delete a subscription from all of a namespace's topics",
			Flags: flags{subscription, bundle},
			Run: func(c *call) error {
				if err := c.change(within("POST ~/unsubscribe/{--sub}"), nil); err != nil {
					return err
				}
				return c.session.config.DropNamespaceBookmarks(c.namespace, subscription.Value)
			},
		},
		{
			Name: "clear-backlog", Short: "Acknowledge every message in a namespace", Flags: flags{only, bundle, force},
			Run: func(c *call) error {
				if !force.Value {
					if isSure, err := c.confirm("Are you sure you want to clear the backlog?"); !isSure {
						return err
					}
				}
				template := within("POST ~/clearBacklog")
				if only.Given {
					template += "/{--sub}"
				}
				return c.change(template, nil)
			},
		},
	}
}

func splitBundleCommand() command {
	bundle := cmdline.String("--bundle,-b", "The bundle, such as 0x00000000_0x40000000")
	kind := cmdline.Enum("--bundle-type,-bt",
		"The bundle with the most topics, or with the most traffic", "LARGEST", "HOT")
	unload := cmdline.Bool("--unload,-u", "Unload the new bundles")
	algorithm := cmdline.String("--split-algorithm-name,-san",
		"range_equally_divide, topic_count_equally_divide, specified_positions_divide or flow_or_qps_equally_divide")
	boundaries := cmdline.Repeated("--split-boundaries,-sb",
		"n", "A position to cut at, for specified_positions_divide", cmdline.ParseInt64)
	return command{
		Name: "split-bundle", Short: "Cut a bundle in two", Flags: flags{bundle, kind, unload, algorithm, boundaries},
		Call: "PUT ~/{--bundle}/split?unload={--unload}&splitAlgorithmName={-san}", Body: valueOf(boundaries),
	}.withCall(func(_ *call, template string) (string, error) {
		if (strings.TrimSpace(bundle.Value) != "") == kind.Given {
			return "", either(bundle, kind)
		}
		if kind.Given {
			template = strings.Replace(template, "{--bundle}", kind.Value, 1)
		}
		return template, nil
	})
}
