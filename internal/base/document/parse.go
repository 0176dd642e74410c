package document

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/slipway/slipway/internal/base/fileio"
)

// ReadFile parses the file at path, or stdin for "-". It returns nil if the file cannot be read as a whole.
func ReadFile(path string, problems *Problems) *Node {
	if path == "-" {
		return Read("stdin", os.Stdin, problems)
	}
	file, err := fileio.Open(path)
	if err != nil {
		problems.Add(Position{File: path}, "cannot be read: %v", withoutPath(err))
		return nil
	}
	defer file.Close()
	return Read(path, file, problems)
}

// Read parses YAML or JSON. It returns nil if the input cannot be read as a whole.
func Read(name string, input io.Reader, problems *Problems) *Node {
	data, err := fileio.ReadAll(name, input, MaxBytes)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if tooLarge {
		problems.Add(Position{File: name}, "is larger than the limit of 8 MiB; use pools and classes for what repeats")
		return nil
	}
	if err != nil {
		problems.Add(Position{File: name}, "cannot be read: %v", withoutPath(err))
		return nil
	}
	text := unixLines(ToUTF8(data))
	offset := firstUnreadable(text)
	if offset >= 0 {
		problems.Add(newCursor(name, text).advance(offset), "byte 0x%02X is not text; save the file as UTF-8", text[offset])
		return nil
	}
	// YAML parsers refuse some valid JSON, such as surrogate pairs and very long keys.
	if json.Valid(text) {
		return parseJSON(name, text, problems)
	}
	return parseYAML(name, text, problems)
}

func withoutPath(err error) error {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	if ok {
		return pathErr.Err
	}
	return err
}

func reportTooDeep(at Position, problems *Problems) {
	problems.Add(at, "nested deeper than the limit of %d levels", MaxDepth)
}
