package admin

import (
	"math"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// backlogQuotaVerbs sends both limits if both are given. With needsLimit, the one of the quota's type must be.
func backlogQuotaVerbs(getNoun string, needsLimit bool) verbs {
	size := cmdline.Size("-l,--limit", "The largest backlog, such as 10M or 16G")
	age := cmdline.Seconds("-lt,--limitTime", "The oldest backlog, such as 3600 or 3h")
	action := cmdline.Enum("-p,--policy", "What happens at the limit", api.QuotaActions()...).Required()
	kind := cmdline.Enum("-t,--type", "Which of the two quotas", api.QuotaBySize, api.QuotaByAge).
		Default(string(api.QuotaBySize))
	body := func(*call) (any, error) {
		quota := api.BacklogQuota{Bytes: -1, Seconds: -1, Action: action.Value}
		switch {
		case needsLimit && kind.Value == api.QuotaBySize && !size.Given:
			return nil, cmdline.Usagef("Quota type of 'destination_storage' needs a size limit")
		case needsLimit && kind.Value == api.QuotaByAge && !age.Given:
			return nil, cmdline.Usagef("Quota type of 'message_age' needs a time limit")
		case age.Value > math.MaxInt32 || age.Value < math.MinInt32:
			return nil, cmdline.Usagef("Invalid value for option '--limitTime': the most is %d seconds", math.MaxInt32)
		}
		if size.Given {
			quota.Bytes = size.Value
		}
		if age.Given {
			quota.Seconds = int32(age.Value)
		}
		return quota, nil
	}
	const path = " ~/backlogQuota?backlogQuotaType={--type}"
	return verbs{
		{
			Name:  "get-" + getNoun,
			Short: "Show the limits on the backlog",
			Call:  "GET ~/backlogQuotaMap",
			Print: parsed(output.Printer.BacklogQuotas),
		},
		{
			Name:  "set-backlog-quota",
			Short: "Limit the backlog by size, by age or by both",
			Flags: flags{size, age, action, kind},
			Call:  "POST" + path,
			Body:  body,
		},
		{
			Name:  "remove-backlog-quota",
			Short: "Remove a limit on the backlog",
			Flags: flags{kind},
			Call:  "DELETE" + path,
		},
	}
}
