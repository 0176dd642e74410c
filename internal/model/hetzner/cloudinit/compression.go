package cloudinit

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

const (
	// maxBytes is Hetzner's limit on user data.
	maxBytes = 32 << 10
	// MaxUnpackedBytes is far above what fits into Hetzner's limit when it is compressed.
	MaxUnpackedBytes = 1 << 20
)

// Unpack returns the text of user data, which may be compressed with gzip, encoded as base64, or both.
func Unpack(data []byte) (string, error) {
	content, err := text.Decode(data)
	if err != nil {
		return "", err
	}
	// Every other form of user data has a # or a colon, which base64 has not.
	decoded, err := decodeBase64(string(content))
	if err == nil {
		content = decoded
	}
	if bytes.HasPrefix(content, []byte("\x1f\x8b")) {
		content, err = gunzip(content)
		if err != nil {
			return "", err
		}
	}

	content, err = text.Decode(content)
	return string(text.NormalizeNewlines(content)), err
}

// IsEncoded reports whether a value is user data as base64, and so is not a path.
func IsEncoded(value string) bool {
	data, err := Unpack([]byte(value))
	return err == nil && data != value && isRecognized(data)
}

func decodeBase64(encoded string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(encoded), ""), "="))
}

func gunzip(compressed []byte) ([]byte, error) {
	damaged := errors.New("its gzip data is damaged; compress it again")
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, damaged
	}
	content, err := io.ReadAll(io.LimitReader(reader, MaxUnpackedBytes+1))
	if err != nil {
		return nil, damaged
	}
	if len(content) > MaxUnpackedBytes {
		return nil, errors.New("it unpacks to more than 1 MiB; move some of it to a task")
	}
	return content, nil
}

// pack compresses user data. Hetzner takes only text, so cloud-init's data source for it decodes base64 without line
// breaks.
func pack(data string) string {
	// Nothing here can fail, since the level is valid and the target is a buffer.
	var compressed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
	_, _ = io.WriteString(writer, data)
	_ = writer.Close()
	return base64.StdEncoding.EncodeToString(compressed.Bytes())
}

// fitLimit leaves user data readable if Hetzner takes it so.
func fitLimit(data string) (string, error) {
	if len(data) > maxBytes {
		data = pack(data)
	}
	if len(data) > maxBytes {
		return "", fmt.Errorf("with Slipway's own, the user data takes %d bytes even when compressed, "+
			"which is over Hetzner's limit of 32 KiB; move some of it to a task", len(data))
	}
	return data, nil
}
