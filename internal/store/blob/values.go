package blob

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Desired returns a stored desired state, which the caller must not modify.
func (s *Store) Desired(ctx context.Context, cluster string, content digest.Digest) (*desired.Cluster, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	cached, isCached := s.desiredStates.Get(ref)
	if isCached {
		return cached, nil
	}

	want, err := getJSON[desired.Cluster](ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if want.Format < 1 || want.Format > desired.Format {
		return nil, failure.Permanent.Errorf(
			"%s is not a desired state that this worker can read (format %d); upgrade the worker", content, want.Format)
	}
	s.desiredStates.Add(ref, &want)
	return &want, nil
}

// ChangeSet returns a stored change set, which the caller must not modify.
func (s *Store) ChangeSet(ctx context.Context, cluster string, content digest.Digest) (*changeset.Result, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	cached, isCached := s.changeSets.Get(ref)
	if isCached {
		return cached, nil
	}

	result, err := getJSON[changeset.Result](ctx, s, ref)
	if err == nil {
		s.changeSets.Add(ref, &result)
	}
	return &result, err
}

// Credentials returns stored credentials. An empty digest yields empty credentials.
func (s *Store) Credentials(ctx context.Context, cluster string, content digest.Digest) (protocol.Credentials, error) {
	if content == "" {
		return protocol.Credentials{}, nil
	}
	return getJSON[protocol.Credentials](ctx, s, protocol.BlobRef{Cluster: cluster, Digest: content})
}

// Outputs returns a task's stored outputs. An empty digest yields no outputs.
func (s *Store) Outputs(ctx context.Context, cluster string, content digest.Digest) (protocol.Outputs, error) {
	if content == "" {
		return protocol.Outputs{}, nil
	}
	return getJSON[protocol.Outputs](ctx, s, protocol.BlobRef{Cluster: cluster, Digest: content})
}

// Manifests decrypts the manifests and Helm releases that stored credentials refer to. Credentials that refer to none
// are an error: a caller that was given an empty set would prune everything that is deployed.
func (s *Store) Manifests(
	ctx context.Context, cluster string, credentials digest.Digest, key seal.Key,
) (manifests.Content, error) {
	stored, err := s.Credentials(ctx, cluster, credentials)
	if err != nil {
		return manifests.Content{}, err
	}
	if stored.Manifests == "" {
		return manifests.Content{}, failure.Permanent.Errorf(
			"the spec's manifests and charts have not been stored; run slipway apply, or slipway export run-input, again")
	}

	sealed, err := s.Get(ctx, cluster, stored.Manifests)
	if err != nil {
		return manifests.Content{}, err
	}
	packed, err := key.Open(seal.Sealed(sealed))
	if err != nil {
		return manifests.Content{}, failure.Permanent.Wrap(err)
	}
	content, err := manifests.Unpack(packed)
	return content, failure.Permanent.Wrap(err)
}

// TaskFiles returns the files of a stored task folder.
func (s *Store) TaskFiles(ctx context.Context, cluster string, archive digest.Digest) ([]taskdir.File, error) {
	data, err := s.Get(ctx, cluster, archive)
	if err != nil {
		return nil, err
	}
	files, err := taskdir.Unarchive(data)
	return files, failure.Permanent.Wrap(err)
}

// FactsByTask returns the sorted names of the facts that each task's templates read, indexed like want.Tasks.
// They are derived here and not kept in the desired state, so that its digest does not change when the analysis of
// templates improves.
func (s *Store) FactsByTask(ctx context.Context, want *desired.Cluster) ([][]string, error) {
	byTask := make([][]string, len(want.Tasks))
	byArchive := map[digest.Digest][]string{}
	for i, task := range want.Tasks {
		var names []string
		for _, part := range task.Parts {
			if _, analyzed := byArchive[part.Archive]; !analyzed {
				files, err := s.TaskFiles(ctx, want.Name, part.Archive)
				if err != nil {
					return nil, err
				}
				byArchive[part.Archive] = facts.Reads(files)
			}
			names = append(names, byArchive[part.Archive]...)
		}
		slices.Sort(names)
		byTask[i] = slices.Compact(names)
	}
	return byTask, nil
}

func getJSON[T any](ctx context.Context, s *Store, ref protocol.BlobRef) (T, error) {
	var value T
	data, err := s.Get(ctx, ref.Cluster, ref.Digest)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, failure.Permanent.Wrap(err)
}
