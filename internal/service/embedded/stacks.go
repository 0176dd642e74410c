package embedded

import (
	"runtime"
	"strings"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// growStacksEarly spares about 6% of the server's processor time. gRPC gives each call a new goroutine, and Temporal's
// interceptors go so deep that Go would copy its stack again and again. Decoding the request is the one hook that all
// services share, and comes while there is next to nothing to copy. This must be called before the process uses gRPC.
func growStacksEarly() {
	encoding.RegisterCodecV2(growingCodec{encoding.GetCodecV2(protocodec.Name)})
}

type growingCodec struct{ encoding.CodecV2 }

func (c growingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	if message, ok := into.(proto.Message); ok && strings.HasSuffix(string(message.ProtoReflect().Descriptor().Name()), "Request") {
		growStack()
	}
	return c.CodecV2.Unmarshal(data, into)
}

//go:noinline
func growStack() {
	var room [16 << 10]byte
	keep(room[:])
}

//go:noinline
func keep(room []byte) { runtime.KeepAlive(room) }
