// Package buildinfo says which Slipway this is.
package buildinfo

import "runtime/debug"

// Version returns the module version that the Go toolchain stamped, or "devel".
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Dependency returns the version of a module that is built in, or "unknown".
func Dependency(path string) string {
	info, ok := debug.ReadBuildInfo()
	if ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return "unknown"
}
