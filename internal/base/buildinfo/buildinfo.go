// Package buildinfo reports the versions that the Go toolchain has stamped into this binary.
package buildinfo

import "runtime/debug"

// Version returns Slipway's module version, or "devel" for a build that has none.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}

// Dependency returns the version of the module with this path, or "unknown" if it is not built in.
func Dependency(path string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, module := range info.Deps {
		if module.Path == path {
			return module.Version
		}
	}
	return "unknown"
}
