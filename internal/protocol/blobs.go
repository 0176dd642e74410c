package protocol

import "github.com/slipway/slipway/internal/base/digest"

// IsBlobInUse reports whether a cluster still needs a blob. A Blob workflow asks when its lease runs out.
const IsBlobInUse MainActivity[BlobRef, bool] = "IsBlobInUse"

// BlobRef names a blob: a value that is stored in Temporal under the digest of its content.
type BlobRef struct {
	Cluster string        `json:"cluster"`
	Digest  digest.Digest `json:"digest"`
}

// BlobChunk is the input of a Blob workflow. It holds one of the ChunkCount parts of a gzipped blob.
type BlobChunk struct {
	BlobRef
	ChunkCount int    `json:"of"`
	Data       []byte `json:"data"`
}
