package document

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// ToUTF8 returns text as UTF-8 with no byte-order mark. It knows UTF-16 and UTF-32 by their
// mark or by the zero bytes of a first ASCII character. Whatever cannot be converted comes
// back as invalid UTF-8, never as a replacement character.
func ToUTF8(data []byte) []byte {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\x00\x00"):
		data = fromUnits(data, 4, binary.BigEndian)
	case starts("\xff\xfe\x00\x00"), len(data) >= 4 && string(data[1:4]) == "\x00\x00\x00":
		data = fromUnits(data, 4, binary.LittleEndian)
	case starts("\xfe\xff"), starts("\x00"):
		data = fromUnits(data, 2, binary.BigEndian)
	case starts("\xff\xfe"), len(data) >= 2 && data[1] == 0:
		data = fromUnits(data, 2, binary.LittleEndian)
	}
	return bytes.TrimLeft(data, "\ufeff")
}

func fromUnits(data []byte, width int, order binary.ByteOrder) []byte {
	const invalid = 0xff
	text := make([]byte, 0, len(data)/width)
	for ; len(data) >= width; data = data[width:] {
		r := rune(order.Uint16(data))
		if width == 4 {
			r = rune(order.Uint32(data))
		} else if utf16.IsSurrogate(r) && len(data) >= 4 {
			pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:])))
			if pair != utf8.RuneError {
				r, data = pair, data[2:]
			}
		}
		if !utf8.ValidRune(r) {
			return append(text, invalid)
		}
		text = utf8.AppendRune(text, r)
	}
	if len(data) > 0 {
		return append(text, invalid)
	}
	return text
}

func unixLines(text []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// firstUnreadable returns the offset of the first byte that cannot be part of a text file, or -1.
func firstUnreadable(text []byte) int {
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 || r < ' ' && r != '\n' && r != '\t' {
			return offset
		}
		offset += size
	}
	return -1
}

// cursor turns rising byte offsets into positions.
type cursor struct {
	text   []byte
	offset int
	at     Position
}

func newCursor(file string, text []byte) *cursor {
	return &cursor{text: text, at: Position{File: file, Line: 1, Column: 1}}
}

func (c *cursor) advance(offset int) Position {
	for _, r := range string(c.text[c.offset:offset]) {
		c.at.Column++
		if r == '\n' {
			c.at.Line, c.at.Column = c.at.Line+1, 1
		}
	}
	c.offset = offset
	return c.at
}
