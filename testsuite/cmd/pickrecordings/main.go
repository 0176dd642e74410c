// Pickrecordings copies the recorded histories that recordings.Pick selects from one directory to another.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/testsuite/recordings"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: pickrecordings FROM TO")
		os.Exit(2)
	}
	if err := pick(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func pick(from, to string) error {
	paths, err := filepath.Glob(filepath.Join(from, "*.json.gz"))
	if err != nil {
		return err
	}
	var all []recordings.Recording
	for _, path := range paths {
		run, err := recordings.Load(path)
		if err != nil {
			return err
		}
		all = append(all, run)
	}
	picked := recordings.Pick(all)
	for _, run := range picked {
		if err := run.Save(to); err != nil {
			return err
		}
	}
	fmt.Printf("Kept %d of %d histories in %s.\n", len(picked), len(all), to)
	return nil
}
