package document

import "github.com/slipway/slipway/internal/base/text"

// ToUTF8 is text.Decode without its error.
//
// Deprecated: Call text.Decode, and report its error.
func ToUTF8(data []byte) []byte {
	decoded, err := text.Decode(data)
	if err != nil {
		return data
	}
	return decoded
}
