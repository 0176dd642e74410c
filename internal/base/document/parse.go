package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
)

// ReadFile is Read for the file at path. The path "-" stands for standard input.
func ReadFile(path string, problems *Problems) *Node {
	if path == "-" {
		return Read("stdin", os.Stdin, problems)
	}

	file, err := fileio.Open(path)
	if err != nil {
		reportUnreadable(path, err, problems)
		return nil
	}
	defer file.Close()
	return Read(path, file, problems)
}

// Read parses YAML or JSON, and uses name as the file in positions. It returns nil after a problem that leaves no
// usable tree, such as a syntax error. After a lesser one, such as a duplicate key, it still returns the tree.
func Read(name string, input io.Reader, problems *Problems) *Node {
	data, err := fileio.ReadAll(name, input, MaxBytes)
	if err != nil {
		reportUnreadable(name, err, problems)
		return nil
	}

	content, err := text.Decode(data)
	if err != nil {
		problems.Add(Position{File: name}, "%v", err)
		return nil
	}
	content = text.NormalizeNewlines(content)

	offset := indexNonText(content)
	if offset >= 0 {
		at := positionOf(name, content, offset)
		problems.Add(at, "byte 0x%02X is not text; save the file as UTF-8", content[offset])
		return nil
	}

	if json.Valid(content) {
		content = jsonToYAML(content)
	}
	return parseYAML(name, content, problems)
}

func reportUnreadable(name string, err error, problems *Problems) {
	at := Position{File: name}
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if tooLarge {
		problems.Add(at, "is larger than the limit of 8 MiB; use pools and classes for what repeats")
		return
	}

	// The position names the file already.
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		err = pathErr.Err
	}
	problems.Add(at, "cannot be read: %v", err)
}

// indexNonText returns the offset of the first invalid byte or control character, or -1 if there is none.
func indexNonText(content []byte) int {
	for offset := 0; offset < len(content); {
		r, size := utf8.DecodeRune(content[offset:])
		isInvalid := r == utf8.RuneError && size == 1
		isControl := r < ' ' && r != '\n' && r != '\t'
		if isInvalid || isControl {
			return offset
		}
		offset += size
	}
	return -1
}

// positionOf converts a byte offset to a line and a column.
func positionOf(file string, content []byte, offset int) Position {
	before := content[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return Position{
		File:   file,
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: 1 + utf8.RuneCount(before[lineStart:]),
	}
}
