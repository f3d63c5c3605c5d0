package connect

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// defaultDir is the value of a bare --embedded. No path holds a NUL.
const defaultDir = "\x00"

// EmbeddedFlag declares --embedded.
func EmbeddedFlag() *cmdline.Value[string] {
	return DirFlag(
		"--embedded",
		"Run the broker inside this command, on this directory or else the daemon's (also PULSAR_EMBEDDED=DIR)",
	)
}

// DirFlag declares a flag that names the data directory of an embedded broker, or stands bare for the usual one.
func DirFlag(name, help string) *cmdline.Value[string] {
	return cmdline.String(name, help).Shown("dir").Bare(defaultDir)
}

// ContextFlag declares --context.
func ContextFlag() *cmdline.Value[string] {
	return cmdline.String("--context", "Take the addresses and credentials from this context (also PULSAR_CONTEXT=NAME); see 'pulsar-admin contexts'").
		Shown("name")
}

// AuthPluginFlag declares --auth-plugin.
func AuthPluginFlag() *cmdline.Value[string] {
	return cmdline.String(
		"--auth-plugin",
		"token, basic, tls, oauth2 or athenz, or Pulsar's class name for one of them; else authPlugin in client.conf",
	)
}

// AuthParamsFlag declares --auth-params.
func AuthParamsFlag() *cmdline.Value[string] {
	return cmdline.String(
		"--auth-params",
		"Its parameters, such as token:TEXT, file:///PATH or tlsCertFile:PATH,tlsKeyFile:PATH; else authParams",
	)
}

// dirOf returns the directory that a DirFlag names, or else PULSAR_EMBEDDED, which may be none.
func (c *Config) dirOf(env home.Env, flag *cmdline.Value[string]) (string, error) {
	switch {
	case flag.Given && flag.Value == "":
		return "", cmdline.Usagef("%s= names no directory", flag.Name())
	case flag.Given && flag.Value != defaultDir:
		return flag.Value, checkDirName(flag.Name(), flag.Value)
	}
	dir := env.Get("PULSAR_EMBEDDED")
	if dir == "" && flag.Given {
		return c.Home.DataDir(), nil
	}
	return dir, checkDirName("PULSAR_EMBEDDED", dir)
}

// checkDirName keeps --embedded=false from succeeding against a new broker in a directory of that name.
func checkDirName(source, dir string) error {
	if err := userpath.Check(dir); err != nil {
		return cmdline.Usagef("%s: %v", source, err)
	}
	if slices.Contains([]string{"0", "1", "false", "true", "no", "yes", "off", "on"}, strings.ToLower(dir)) {
		return cmdline.Usagef("%s names a directory, and is not a switch: write ./%s for one of that name", source, dir)
	}
	return nil
}
