// Package blob stores large, immutable values in Temporal: desired states, change sets, task folders and sealed
// credentials. Workflows pass only their digests around, which keeps histories small.
//
// A value is compressed and cut into chunks, and each chunk is the input of a Blob workflow whose ID contains the
// value's digest. Start with Store.Put and Store.Get in store.go. The typed readers are in values.go.
package blob

import (
	"bytes"
	"compress/gzip"
	"context"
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

const (
	// chunkSize keeps each workflow input well below Temporal's limit on a payload.
	chunkSize = 256 << 10

	rawCacheSize     = 256
	decodedCacheSize = 8
	parallelRenewals = 8
)

// Store reads and writes blobs. The content under a digest never changes, so its caches need no invalidation.
type Store struct {
	client        client.Client
	values        *lru.Cache[protocol.BlobRef, []byte]
	desiredStates *lru.Cache[protocol.BlobRef, *desired.Cluster]
	changeSets    *lru.Cache[protocol.BlobRef, *changeset.Result]
}

// NewStore returns a store with empty caches.
func NewStore(c client.Client) *Store {
	return &Store{
		client:        c,
		values:        newCache[[]byte](rawCacheSize),
		desiredStates: newCache[*desired.Cluster](decodedCacheSize),
		changeSets:    newCache[*changeset.Result](decodedCacheSize),
	}
}

func newCache[V any](size int) *lru.Cache[protocol.BlobRef, V] {
	cache, _ := lru.New[protocol.BlobRef, V](size) // It fails only for a size below one.
	return cache
}

// Put stores a value and returns its digest. If the value is stored already, Put renews its lease.
func (s *Store) Put(ctx context.Context, cluster string, value []byte) (digest.Digest, error) {
	compressed, err := compress(value)
	if err != nil {
		return "", err
	}

	ref := protocol.BlobRef{Cluster: cluster, Digest: digest.Of(value)}
	options := client.StartWorkflowOptions{
		TaskQueue:     protocol.MainQueue,
		StaticSummary: "stored data of " + cluster,
	}
	chunks := slices.Collect(slices.Chunk(compressed, chunkSize))
	for i, data := range chunks {
		id := protocol.BlobID(cluster, ref.Digest, i)
		chunk := protocol.BlobChunk{BlobRef: ref, ChunkCount: len(chunks), Data: data}

		// Signal-with-start creates the chunk's workflow, or renews the lease of the one that is open.
		_, err := s.client.SignalWithStartWorkflow(
			ctx, id, protocol.KeepBlobSignal, nil, options, protocol.BlobWorkflow, chunk,
		)
		if err != nil {
			return "", fmt.Errorf("storing %s: %w", id, err)
		}
	}
	return ref.Digest, nil
}

// Renew renews the leases of blobs. It reads and stores each one again, which also brings back a blob whose lease
// has just expired, as long as Temporal still has its history.
func (s *Store) Renew(ctx context.Context, cluster string, digests []digest.Digest) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRenewals)
	for _, content := range digests {
		group.Go(func() error {
			value, err := s.Get(ctx, cluster, content)
			if err != nil {
				return err
			}
			_, err = s.Put(ctx, cluster, value)
			return err
		})
	}
	return group.Wait()
}

// Get returns a value, which the caller must not modify. A missing or damaged value is a failure.Permanent.
func (s *Store) Get(ctx context.Context, cluster string, content digest.Digest) ([]byte, error) {
	ref := protocol.BlobRef{Cluster: cluster, Digest: content}
	cached, isCached := s.values.Get(ref)
	if isCached {
		return cached, nil
	}

	// Each chunk says how many there are, so the count is known once the first has been read.
	var compressed bytes.Buffer
	chunkCount := 1
	for i := 0; i < chunkCount; i++ {
		chunk, err := s.readChunk(ctx, protocol.BlobID(cluster, content, i))
		if err != nil {
			return nil, err
		}
		chunkCount = chunk.ChunkCount
		compressed.Write(chunk.Data)
	}

	value, err := decompress(&compressed)
	if err != nil || digest.Of(value) != content {
		return nil, failure.Permanent.Errorf(
			"stored data %s is damaged; delete its workflows under blob/%s/ and apply again", content, cluster)
	}
	s.values.Add(ref, value)
	return value, nil
}

// readChunk reads a Blob workflow's input from the first event of its history. Unlike a query, that needs no worker.
func (s *Store) readChunk(ctx context.Context, workflowID string) (protocol.BlobChunk, error) {
	var chunk protocol.BlobChunk
	history := s.client.GetWorkflowHistory(ctx, workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	if !history.HasNext() {
		return chunk, fmt.Errorf("%s has no history", workflowID)
	}

	started, err := history.Next()
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	if notFound {
		return chunk, failure.Permanent.Errorf(
			"%s is not stored in this namespace; run slipway apply, or slipway export run-input, again", workflowID)
	}
	if err != nil {
		return chunk, err
	}

	input := started.GetWorkflowExecutionStartedEventAttributes().GetInput()
	err = converter.GetDefaultDataConverter().FromPayloads(input, &chunk)
	return chunk, err
}

func compress(value []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	if _, err := writer.Write(value); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return compressed.Bytes(), nil
}

func decompress(compressed io.Reader) ([]byte, error) {
	reader, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
