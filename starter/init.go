package starter

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/recipes"
)

//go:embed scaffold
var scaffold embed.FS

func (a *app) initCommand() *cobra.Command {
	var template, fromNix string
	var eject bool
	command := &cobra.Command{
		Use:     "init [FOLDER]",
		GroupID: "build",
		Short:   "Write a first spec, or copy the built-in recipes out for editing",
		Example: "  slipway init --template kubernetes shop\n  slipway init --eject shop",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			templates := []string{"basic", "kubernetes"}
			if !slices.Contains(templates, template) {
				return usagef("there is no template %q%s", template, text.Suggest(template, templates))
			}
			if fromNix != "" {
				return a.importNix(cmp.Or(strings.Join(args, ""), "."), fromNix)
			}
			if eject && !command.Flags().Changed("template") {
				template = ""
			}
			return a.scaffold(cmp.Or(strings.Join(args, ""), "."), template, eject)
		},
	}
	command.Flags().StringVar(&a.cluster, "cluster", "", "the cluster's `name` (default: the folder's)")
	command.Flags().StringVar(&template, "template", "basic", "what to start from: basic or kubernetes")
	command.Flags().BoolVar(&eject, "eject", false, "copy the built-in recipes to tasks/, where they then win; with no --template, write no spec")
	command.Flags().StringVar(&fromNix, "from-nix", "", "turn the JSON of a Nix cluster definition in this `file`, or - for stdin, into a spec")
	for _, other := range []string{"cluster", "template", "eject"} {
		command.MarkFlagsMutuallyExclusive("from-nix", other)
	}
	return command
}

func (a *app) scaffold(dir, template string, eject bool) error {
	specPath := filepath.Join(dir, defaultSpec)
	if len(a.files) > 0 {
		if len(a.files) > 1 || dir != "." {
			return usagef("give either a folder or one -f")
		}
		specPath, dir = a.files[0], filepath.Dir(a.files[0])
	}
	made := scaffolded{Cluster: cmp.Or(a.cluster, nameAfter(dir))}
	if err := spec.CheckClusterName(made.Cluster); err != nil {
		return usagef("--cluster: %w", err)
	}
	var contents [][]byte
	collect := func(files fs.FS, root string) error {
		return fs.WalkDir(files, root, func(source string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, source)
			path := filepath.Join(dir, strings.TrimPrefix(source, "scaffold/"+template))
			if entry.Name() == defaultSpec {
				path, content = specPath, bytes.ReplaceAll(content, []byte("CLUSTER_NAME"), []byte(made.Cluster))
			}
			made.Files, contents = append(made.Files, path), append(contents, content)
			return err
		})
	}
	var err error
	if template != "" {
		err = collect(scaffold, "scaffold/"+template)
	}
	if err == nil && eject {
		err = collect(recipes.Tasks(), "tasks")
	}
	if err == nil {
		err = writeNew(made.Files, contents)
	}
	if err != nil {
		return err
	}
	return a.print(made)
}

// writeNew writes nothing if any of the files exists.
func writeNew(paths []string, contents [][]byte) error {
	for _, path := range paths {
		_, err := os.Lstat(path)
		if err == nil {
			return fmt.Errorf("%s exists, and init overwrites nothing; give it another folder", path)
		}
	}
	for i, path := range paths {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // Source files, not secrets.
			return err
		}
		if err := os.WriteFile(path, contents[i], 0o644); err != nil { //nolint:gosec // As above.
			return err
		}
	}
	return nil
}

func nameAfter(dir string) string {
	absolute, _ := filepath.Abs(dir)
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "cluster")
}

type scaffolded struct {
	Cluster string   `json:"cluster"`
	Files   []string `json:"files"`
	// Dropped names what an import has left out.
	Dropped []string `json:"dropped,omitempty"`
}

func (s scaffolded) Write(out io.Writer) {
	fmt.Fprintf(out, "Wrote %s.\nEdit, check with slipway validate, then run slipway plan and slipway apply.\n", text.List(s.Files))
}
