package cloudinit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/quotedprintable"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/base/digest"
)

const (
	encodingHeader = "Content-Transfer-Encoding"
	maxNesting     = 20
)

// splitParts returns the documents of a MIME message, or else the data as a single part.
//
// It does not use mime/multipart, which refuses what cloud-init reads and people write: a message without its closing
// boundary, a boundary that lacks quotes, and a body that follows its headers without an empty line.
func splitParts(data string) ([]part, error) {
	message := parseEntity(strings.TrimLeft(data, "\n"))
	if message.header.Get(contentTypeHeader) == "" && message.header.Get("MIME-Version") == "" {
		return []part{newPart(data)}, nil
	}
	return leaves(message, 0)
}

// parseEntity ends the headers at the first line that is none. The body still has its transfer encoding.
func parseEntity(entity string) part {
	p := part{header: textproto.MIMEHeader{}}
	// Python's library starts a message with the From line of a mailbox.
	field := regexp.MustCompile(`\A(?:From .*\n)?([A-Za-z][!-9;-~]*):(.*(?:\n[ \t].*)*)(?:\n|\z)`)
	for match := field.FindStringSubmatch(entity); match != nil; match = field.FindStringSubmatch(entity) {
		p.header.Add(match[1], strings.TrimSpace(strings.ReplaceAll(match[2], "\n", "")))
		entity = entity[len(match[0]):]
	}
	p.body = strings.TrimPrefix(entity, "\n")
	return p
}

func leaves(entity part, depth int) ([]part, error) {
	if !strings.HasPrefix(entity.declaredType(), "multipart/") {
		body, err := decodeBody(entity)
		if err != nil || strings.TrimSpace(body) == "" {
			return nil, err
		}
		entity.header.Del(encodingHeader)
		return []part{{header: entity.header, body: body}}, nil
	}
	if depth == maxNesting {
		return nil, fmt.Errorf("its parts are nested more than %d deep", maxNesting)
	}

	sections, err := splitAtBoundary(entity)
	if err != nil {
		return nil, err
	}
	var parts []part
	for i, section := range sections {
		inner, err := leaves(parseEntity(section), depth+1)
		if err != nil {
			return nil, fmt.Errorf("part %d: %w", i+1, err)
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

func splitAtBoundary(entity part) ([]string, error) {
	parameter := regexp.MustCompile(`(?i);\s*boundary\s*=\s*(?:"([^"]+)"|([^;\s]+))`)
	match := parameter.FindStringSubmatch(entity.header.Get(contentTypeHeader))
	if match == nil {
		return nil, errors.New(`its Content-Type names no boundary; add one, as in multipart/mixed; boundary="B"`)
	}
	delimiter := "--" + match[1] + match[2]

	// The first section is the preamble.
	sections := [][]string{nil}
	for line := range strings.SplitSeq(entity.body, "\n") {
		trimmed := strings.TrimRight(line, " \t")
		if trimmed == delimiter+"--" {
			break
		}
		if trimmed == delimiter {
			sections = append(sections, nil)
			continue
		}
		sections[len(sections)-1] = append(sections[len(sections)-1], line)
	}
	if len(sections) == 1 {
		return nil, fmt.Errorf("no line of it is the boundary; start each part with the line %q", delimiter)
	}

	var entities []string
	for _, lines := range sections[1:] {
		entities = append(entities, strings.Join(lines, "\n"))
	}
	return entities, nil
}

func decodeBody(entity part) (string, error) {
	var body []byte
	var err error
	encoding := strings.ToLower(entity.header.Get(encodingHeader))
	switch encoding {
	case "base64":
		body, err = decodeBase64(entity.body)
	case "quoted-printable":
		body, err = io.ReadAll(quotedprintable.NewReader(strings.NewReader(entity.body)))
	default:
		return entity.body, nil
	}
	if err != nil {
		return "", fmt.Errorf("it is not valid %s; correct it or its %s", encoding, encodingHeader)
	}
	return string(body), nil
}

// encodeBody leaves ASCII readable. It encodes anything else as base64, which cloud-init's mail parser cannot misread.
func encodeBody(data string) (body, transferEncoding string) {
	isASCII := !strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII || r == 0 || r == '\r' })
	if isASCII {
		return data, "7bit"
	}

	// This many bytes give the 76 characters that MIME allows on a line.
	const bytesPerLine = 57
	var lines strings.Builder
	for line := range slices.Chunk([]byte(data), bytesPerLine) {
		lines.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return lines.String(), "base64"
}

// joinParts returns a MIME message in which each part has its own headers.
func joinParts(parts []part) string {
	var entities []string
	for _, p := range parts {
		var entity strings.Builder
		for _, name := range slices.Sorted(maps.Keys(p.header)) {
			fmt.Fprintf(&entity, "%s: %s\n", name, p.header.Get(name))
		}
		body, transferEncoding := encodeBody(p.body)
		fmt.Fprintf(&entity, "%s: %s\n\n%s", encodingHeader, transferEncoding, body)
		entities = append(entities, entity.String())
	}

	// No text contains its own hash, so this boundary cannot occur in any part.
	boundary := string(digest.Of([]byte(strings.Join(entities, ""))))
	delimiter := "\n--" + boundary
	header := fmt.Sprintf("Content-Type: multipart/mixed; boundary=%q\nMIME-Version: 1.0\n", boundary)
	return header + delimiter + "\n" + strings.Join(entities, delimiter+"\n") + delimiter + "--\n"
}
