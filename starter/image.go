package starter

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func newImageCommand(a *app) *cobra.Command {
	return newParentCommand("image", "Build, list and prune golden images",
		newImageBuildCommand(a), newImageListCommand(a), newImagePruneCommand(a))
}

func newImageBuildCommand(a *app) *cobra.Command {
	var options prepare.Options
	command := &cobra.Command{
		Use:               "build [IMAGE]",
		Short:             "Boot a temporary server, run the image's tasks, snapshot it, and delete it",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeImages(a),
		RunE: func(command *cobra.Command, args []string) error {
			loaded, err := a.connector.Specs.Load(spec.Options{})
			if err != nil {
				return err
			}
			options.Spec.Image, err = chooseImage(loaded.Images, optionalArg(args, 0))
			if err != nil {
				return err
			}

			ctx := command.Context()
			return prepare.WithApply(ctx, a.connector, options, func(c *target.Cluster, request prepare.Request) error {
				request.Operation = cluster.BuildImage
				request.Detail = "image " + options.Spec.Image
				return a.runner(c).PlanAndRun(ctx, request, runner.Approval{})
			})
		},
	}

	addDetachFlag(command, a)
	addConflictFlags(command, a)
	addDebugFlag(command, &options)
	return command
}

// chooseImage returns the image to build. Its name may be left out if the spec has only one.
func chooseImage(images []string, name string) (string, error) {
	switch {
	case len(images) == 0:
		return "", exit.Usagef("the spec has no images; describe one under images")
	case name == "" && len(images) > 1:
		return "", exit.Usagef("name the image to build: %s", text.List(images))
	case name == "":
		return images[0], nil
	case !slices.Contains(images, name):
		return "", exit.Usagef("the spec has no image %q%s", name, text.Suggest(name, images))
	}
	return name, nil
}

func newImageListCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List the cluster's images, newest first",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, _ []string) error {
			listing, err := prepare.ListHetznerProject(ctx, c)
			if err != nil {
				return err
			}
			return a.console.Print(render.Images{Cluster: c.Name(), Images: nonNil(listing.Images)})
		}),
	}
	addClusterFlag(command, a)
	return command
}

func newImagePruneCommand(a *app) *cobra.Command {
	prune := protocol.Request{Operation: cluster.PruneImages}
	command := &cobra.Command{
		Use:               "prune [IMAGE]",
		Short:             "Delete all but the newest builds of an image, or of every image",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeImages(a),
		PreRunE: func(*cobra.Command, []string) error {
			if prune.KeepImages < 0 {
				return exit.Usagef("--keep is a number of builds, and cannot be below 0")
			}
			return nil
		},
		RunE: a.withCluster(func(ctx context.Context, c *target.Cluster, args []string) error {
			prune.Subject = optionalArg(args, 0)
			prune.Detail = strings.TrimSpace("images " + prune.Subject)

			request, err := prepare.ForHetznerProject(c, prune)
			if err != nil {
				return err
			}
			return a.runner(c).PlanAndRun(ctx, request, runner.Approval{Question: "Delete them?"})
		}),
	}

	addClusterFlag(command, a)
	addConflictFlags(command, a)
	command.Flags().IntVar(&prune.KeepImages, "keep", 2, "how many builds of each image to keep")
	return command
}
