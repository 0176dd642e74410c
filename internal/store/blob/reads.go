package blob

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// FactsByTask returns the facts that each of a plan's tasks reads, by the task's index. They are not in the plan itself,
// so that a spec gives the same plan however well its templates are understood.
func (s *Store) FactsByTask(ctx context.Context, p *desired.Cluster) ([][]string, error) {
	reads := make([][]string, len(p.Tasks))
	byFolder := map[digest.Digest][]string{}
	for i, task := range p.Tasks {
		for _, part := range task.Parts {
			names, known := byFolder[part.Archive]
			if !known {
				files, err := s.TaskFiles(ctx, p.Name, part.Archive)
				if err != nil {
					return nil, err
				}
				names = facts.Reads(files)
				byFolder[part.Archive] = names
			}
			reads[i] = append(reads[i], names...)
		}
		slices.Sort(reads[i])
		reads[i] = slices.Compact(reads[i])
	}
	return reads, nil
}

// TaskFiles returns a stored task folder.
func (s *Store) TaskFiles(ctx context.Context, cluster string, folder digest.Digest) ([]taskdir.File, error) {
	archive, err := s.Get(ctx, cluster, folder)
	if err != nil {
		return nil, err
	}
	files, err := taskdir.Unarchive(archive)
	return files, failure.Permanent.Wrap(err)
}
