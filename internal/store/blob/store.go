// Package blob keeps large values in Temporal, in workflows named by the values' digests.
package blob

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const chunkSize = 256 << 10

// Store reads and writes blobs. Content never changes under its digest, so it caches freely.
type Store struct {
	client   client.Client
	values   *lru.Cache[protocol.BlobRef, []byte]
	plans    *lru.Cache[protocol.BlobRef, *desired.Cluster]
	previews *lru.Cache[protocol.BlobRef, *changeset.Result]
}

// NewStore returns a store with empty caches.
func NewStore(c client.Client) *Store {
	// Only a size below one is an error.
	values, _ := lru.New[protocol.BlobRef, []byte](256)
	plans, _ := lru.New[protocol.BlobRef, *desired.Cluster](8)
	previews, _ := lru.New[protocol.BlobRef, *changeset.Result](8)
	return &Store{client: c, values: values, plans: plans, previews: previews}
}

// Put stores a value, or renews the lease of one that is stored already.
func (s *Store) Put(ctx context.Context, cluster string, value []byte) (digest.Digest, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(value)
	if err := errors.Join(err, writer.Close()); err != nil {
		return "", err
	}
	ref := protocol.BlobRef{Cluster: cluster, Digest: digest.Of(value)}
	chunks := slices.Collect(slices.Chunk(packed.Bytes(), chunkSize))
	for i, data := range chunks {
		id := protocol.BlobID(cluster, ref.Digest, i)
		options := client.StartWorkflowOptions{TaskQueue: protocol.MainQueue, StaticSummary: "stored data of " + cluster}
		chunk := protocol.BlobChunk{BlobRef: ref, ChunkCount: len(chunks), Data: data}
		if _, err := s.client.SignalWithStartWorkflow(ctx, id, protocol.KeepBlobSignal, nil, options, protocol.BlobWorkflow, chunk); err != nil {
			return "", fmt.Errorf("storing %s: %w", id, err)
		}
	}
	return ref.Digest, nil
}

// Renew makes sure that blobs stay, also ones that have just expired and can still be read.
func (s *Store) Renew(ctx context.Context, cluster string, digests []digest.Digest) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, content := range digests {
		group.Go(func() error {
			value, err := s.Get(ctx, cluster, content)
			if err == nil {
				_, err = s.Put(ctx, cluster, value)
			}
			return err
		})
	}
	return group.Wait()
}

// Get returns a value, which the caller must not change. A missing or damaged one is protocol.Refused.
func (s *Store) Get(ctx context.Context, cluster string, content digest.Digest) ([]byte, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	if value, cached := s.values.Get(ref); cached {
		return value, nil
	}
	var packed bytes.Buffer
	for i, count := 0, 1; i < count; i++ {
		chunk, err := s.chunk(ctx, protocol.BlobID(cluster, content, i))
		if err != nil {
			return nil, err
		}
		count = chunk.ChunkCount
		packed.Write(chunk.Data)
	}
	var value []byte
	reader, err := gzip.NewReader(&packed)
	if err == nil {
		value, err = io.ReadAll(reader)
	}
	if err != nil || digest.Of(value) != content {
		return nil, failure.Permanent.Errorf("stored data %s is damaged; delete its workflows under blob/%s/ and apply again", content, cluster)
	}
	s.values.Add(ref, value)
	return value, nil
}

// chunk reads the workflow's input from its history, which needs no worker.
func (s *Store) chunk(ctx context.Context, id string) (chunk protocol.BlobChunk, err error) {
	events := s.client.GetWorkflowHistory(ctx, id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !events.HasNext() {
		return chunk, fmt.Errorf("%s has no history", id)
	}
	first, err := events.Next()
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	if missing {
		return chunk, failure.Permanent.Errorf("%s is not stored in this namespace; run slipway apply, or slipway export run-input, again", id)
	} else if err != nil {
		return chunk, err
	}
	err = converter.GetDefaultDataConverter().FromPayloads(first.GetWorkflowExecutionStartedEventAttributes().GetInput(), &chunk)
	return chunk, err
}

// Desired returns a stored plan, which the caller must not change.
func (s *Store) Desired(ctx context.Context, cluster string, content digest.Digest) (*desired.Cluster, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	if p, cached := s.plans.Get(ref); cached {
		return p, nil
	}
	p, err := getJSON[desired.Cluster](ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if p.Format < 1 || p.Format > desired.Format {
		return nil, failure.Permanent.Errorf("%s is not a plan that this worker can read (format %d); upgrade the worker", content, p.Format)
	}
	s.plans.Add(ref, &p)
	return &p, nil
}

// Credentials returns stored credentials. No digest stands for none.
func (s *Store) Credentials(ctx context.Context, cluster string, content digest.Digest) (protocol.Credentials, error) {
	if content == "" {
		return protocol.Credentials{}, nil
	}
	return getJSON[protocol.Credentials](ctx, s, protocol.BlobRef{Cluster: cluster, Digest: content})
}

// Outputs returns a task's stored outputs. No digest stands for none.
func (s *Store) Outputs(ctx context.Context, cluster string, content digest.Digest) (protocol.Outputs, error) {
	if content == "" {
		return protocol.Outputs{}, nil
	}
	return getJSON[protocol.Outputs](ctx, s, protocol.BlobRef{Cluster: cluster, Digest: content})
}

// ChangeSet returns a stored preview, which the caller must not change.
func (s *Store) ChangeSet(ctx context.Context, cluster string, content digest.Digest) (*changeset.Result, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	if result, cached := s.previews.Get(ref); cached {
		return result, nil
	}
	result, err := getJSON[changeset.Result](ctx, s, ref)
	if err == nil {
		s.previews.Add(ref, &result)
	}
	return &result, err
}

func getJSON[T any](ctx context.Context, s *Store, ref protocol.BlobRef) (value T, err error) {
	data, err := s.Get(ctx, ref.Cluster, ref.Digest)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, failure.Permanent.Wrap(err)
}
