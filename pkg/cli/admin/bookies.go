package admin

import (
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func bookieCommands() []command {
	const racks = "/admin/v2/bookies/racks-info"
	bookie := cmdline.String("-b,--bookie", "The bookie, as host:port").Required()
	group := cmdline.String("-g,--group", "The group of bookies that it is in").Default("default")
	hostname := cmdline.String("-hn,--hostname", "Its host's name")
	rack := cmdline.String("-r,--rack", "Its rack, such as /eu/rack-a").Required().Check(func(name string) error {
		if name == "" || strings.TrimSpace(name) == "/" {
			return fmt.Errorf("%s names no rack", cmdline.Quote(name))
		}
		return nil
	})
	return []command{
		{Name: "list-bookies", Short: "List the bookies", Call: "GET /admin/v2/bookies/all", Print: asJSON},
		{Name: "racks-placement", Short: "Show the rack of every bookie", Call: "GET " + racks, Print: asJSON},
		{
			Name:  "get-bookie-rack",
			Short: "Show a bookie's rack",
			Flags: flags{bookie},
			Call:  "GET " + racks + "/{--bookie}",
			Print: asJSON,
		},
		{
			Name: "set-bookie-rack", Short: "Put a bookie in a rack", Flags: flags{bookie, rack, group, hostname},
			Example: "pulsar-admin bookies set-bookie-rack --bookie bookie-1:3181 --rack /eu/rack-a",
			Call:    "POST " + racks + "/{--bookie}?group={--group}",
			Body: func(*call) (any, error) {
				return struct {
					Rack     string  `json:"rack"`
					Hostname *string `json:"hostname,omitzero"`
				}{rack.Value, hostname.Pointer()}, nil
			},
		},
		{
			Name:  "delete-bookie-rack",
			Short: "Forget a bookie's rack",
			Flags: flags{bookie},
			Call:  "DELETE " + racks + "/{--bookie}",
		},
	}
}
