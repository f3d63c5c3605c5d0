// Package version names this build and the Apache Pulsar release that it follows.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Pulsar is the Apache Pulsar release whose behaviour is the baseline.
const Pulsar = "4.0.8"

// release is set by the linker, in a release's build.
var release string

// Pulsarkit returns the release's version, else the module's that the Go toolchain recorded, else "dev".
func Pulsarkit() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "dev"
}

// Full starts with the baseline, because scripts and clients compare the leading numbers with Pulsar's.
func Full() string { return Pulsar + mark + Pulsarkit() }

const mark = "-pulsarkit-"

// IsOurs reports whether a broker that gives that version is a bundled one.
func IsOurs(full string) bool { return strings.Contains(full, mark) }

// Build returns the three lines that follow the version in Pulsar's 'pulsar version'.
// A Go build records no branch, user or host, so the release, the toolchain and the platform stand in their places.
func Build() string {
	recorded := map[string]string{"vcs.revision": "unknown", "vcs.time": "an unknown time"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			recorded[setting.Key] = setting.Value
		}
	}
	return fmt.Sprintf("Git Revision %s\nGit Branch %s\nBuilt by %s on %s/%s at %s\n",
		recorded["vcs.revision"], Pulsarkit(), runtime.Version(), runtime.GOOS, runtime.GOARCH, recorded["vcs.time"])
}
