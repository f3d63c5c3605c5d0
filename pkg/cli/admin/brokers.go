package admin

import "github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"

func brokerCommands() []command {
	topicVersion := cmdline.Enum("-tv,--topic-version", "The form of the name of the topic that is probed", "V1", "V2")
	return []command{
		{
			Name: "healthcheck", Short: "Check that the broker can take messages", Flags: flags{topicVersion},
			Call: "GET /admin/v2/brokers/health?topicVersion={--topic-version}", Print: asMessage("ok"),
		},
	}
}
