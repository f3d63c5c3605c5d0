package cli_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestALiteralTildeIsRefused(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	home.want(`pulsar-client --embedded produce t -m a && pulsar-daemon backup b.tgz`, `Backed up`)
	for _, line := range []string{
		`pulsar-client '--embedded=~/data' produce t -m a`,
		`PULSAR_EMBEDDED='~' pulsar-admin tenants list`,
		`pulsar-admin --embedded migrate public '--to-embedded=~/data'`,
		`pulsar-admin --embedded packages download function://a/b/c@1 --path '~/code'`,
		`pulsar-admin --embedded functions download --name f --destination-file '~/code'`,
		`pulsar-admin contexts set c --url pulsar://h --tls-key-path '~/key'`,
		`pulsar-admin contexts set c --url pulsar://h --auth-plugin token --auth-params 'file://~/token'`,
		`PULSAR_CONTEXTS_FILE='~/contexts' pulsar-admin contexts set c --url pulsar://h`,
		`PULSAR_CONTEXTS_FILE='~/contexts' pulsar-admin tenants list`,
		`PULSAR_HOME='~/home' pulsar-admin contexts set c --url pulsar://h`,
		`PULSAR_HOME='~/home' pulsar-admin --embedded tenants list`,
		`PULSAR_HOME= XDG_DATA_HOME='~/share' pulsar-admin --embedded tenants list`,
		`PULSAR_LOG_DIR='~/logs' pulsar-daemon start standalone`,
		`PULSAR_PID_DIR='~/run' pulsar-daemon start standalone`,
		`PULSAR_PREFIX_statusFilePath='~/status' pulsar-daemon start standalone`,
		`pulsar-daemon restore b.tgz '~/data'`,
		`pulsar-daemon backup '~'`,
		`pulsar-daemon tokens create-secret-key '--output=~'`,
		`pulsar-daemon tokens create -s a '--secret-key=~/key'`,
	} {
		home.want(line+`; echo $?`, `starts with a ~ .*\n[1-9]\n$`)
		if _, err := os.Lstat(filepath.Join(home.dir, "~")); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("%s has made a ~: %v", line, err)
		}
	}
	home.want(`pulsar-client --embedded=./~data produce t -m a`, `^1 messages`)
}
