// Package version tells which build is running.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String returns the release, the module version of a `go install`, or "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
