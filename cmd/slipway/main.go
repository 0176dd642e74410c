// Slipway builds and runs server clusters from one YAML file.
package main

import (
	"os"

	"github.com/slipway/slipway/starter"
)

func main() { os.Exit(starter.Main(os.Args[1:])) }
