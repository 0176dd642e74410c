package starter

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/scaffold"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/recipes"
)

func newInitCommand(a *app) *cobra.Command {
	var options scaffold.Options
	var nixFile string
	var eject bool
	command := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a first spec, or copy the built-in recipes out for editing",
		Example: `  slipway init --template kubernetes shop
  slipway init --eject shop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			templates := scaffold.TemplateNames()
			if !slices.Contains(templates, options.Template) {
				return exit.Usagef("there is no template %q%s", options.Template, text.Suggest(options.Template, templates))
			}
			var err error
			options.SpecPath, err = newSpecPath(optionalArg(args, 0), a.connector.Specs.Files)
			if err != nil {
				return err
			}
			if nixFile != "" {
				result, err := scaffold.ImportNix(a.console, nixFile, options.SpecPath)
				return a.printResult(result, err)
			}

			if eject {
				options.Recipes = recipes.Tasks()
			}
			if eject && !command.Flags().Changed("template") {
				options.Template = ""
			}
			result, err := scaffold.Create(options)
			return a.printResult(result, err)
		},
	}

	flags := command.Flags()
	flags.StringVar(&options.Cluster, "cluster", "", "the cluster's `name` (default: the folder's)")
	flags.StringVar(&options.Template, "template", "basic", "what to start from: basic or kubernetes")
	flags.BoolVar(&eject, "eject", false,
		"copy the built-in recipes to tasks/, where they override the built-in ones; without --template, write no spec")
	flags.StringVar(&nixFile, "from-nix", "",
		"turn the JSON of a Nix cluster definition in this `file`, or - for stdin, into a spec")
	for _, other := range []string{"cluster", "template", "eject"} {
		command.MarkFlagsMutuallyExclusive("from-nix", other)
	}
	return command
}

// newSpecPath returns where init writes the spec: to the file that --file names, or else into the folder.
func newSpecPath(folder string, files []string) (string, error) {
	if len(files) == 0 {
		return filepath.Join(folder, target.DefaultSpecFile), nil
	}
	isOtherFolder := folder != "" && folder != "."
	if len(files) > 1 || isOtherFolder {
		return "", exit.Usagef("give either a folder or one -f")
	}
	return files[0], nil
}
