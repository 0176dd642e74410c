// Package recipes holds the tasks that are built into the binary. A folder of the user's with the same name wins.
package recipes

import "embed"

//go:embed tasks
var tasks embed.FS

// Tasks returns a file system with a folder "tasks" in it.
func Tasks() embed.FS { return tasks }
