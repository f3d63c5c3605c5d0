package admin

import "github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"

func metadataMigrationCommands() []command {
	const path = " /admin/v2/metadata/migration"
	store := cmdline.String("--target", "The URL of the new store, such as oxia://host:6648/pulsar").Required()
	return []command{
		{Name: "status", Short: "Show how far the move is", Call: "GET" + path + "/status", Print: asJSON},
		{
			Name: "start", Short: "Start to move the cluster's metadata to another store", Flags: flags{store},
			Run: func(c *call) error {
				if c.out.Format == "" {
					err := c.out.Line(
						"Starting metadata store migration\nTarget: " + store.Value + "\n",
					)
					if err != nil {
						return err
					}
				}
				if err := c.change("POST"+path+"/start?target={--target}", nil); err != nil {
					return err
				}
				return c.out.Line("\n✓ Migration started\n\nMonitor progress: pulsar-admin metadata-migration status")
			},
		},
	}
}
