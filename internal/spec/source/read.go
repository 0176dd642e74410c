package source

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/schema"
)

const maxTextBytes = 32 << 20

// ReadText returns the content of a manifest, a values file or a CA file as UTF-8. The content is safe to pass to
// another YAML parser. It returns false if the spec names no file, or if it has reported a problem.
func (f File) ReadText(problems *document.Problems) ([]byte, bool) {
	if f.Path == "" {
		return nil, false
	}

	data, err := fileio.Read(f.Path, maxTextBytes)
	_, tooLarge := errors.AsType[fileio.TooLargeError](err)
	if tooLarge {
		problems.Add(f.At, "%s is over the limit of 32 MiB for a file; split it", f.Path)
		return nil, false
	}
	if err != nil {
		problems.Add(f.At, "cannot read it: %v", err)
		return nil, false
	}

	content, err := text.Decode(data)
	if err != nil {
		problems.Add(document.Position{File: f.Path}, "%v", err)
		return nil, false
	}
	if err := document.CheckAliases(content); err != nil {
		problems.Add(document.Position{File: f.Path}, "%v", err)
		return nil, false
	}
	return content, true
}

// ReadCA returns the whole content of a PEM file that must hold a certificate, or "" if the spec names no file.
func (r *Resolver) ReadCA(written document.Value[schema.LocalPath], problems *document.Problems) string {
	content, ok := r.File(written).ReadText(problems)
	if ok && !x509.NewCertPool().AppendCertsFromPEM(content) {
		problems.Add(written.At(), "%s has no certificate in it; name a PEM file", written.V)
	}
	return string(content)
}

// ReadFile returns the content of a text file as UTF-8. limit applies to the size of the file.
func ReadFile(path string, limit int) ([]byte, error) {
	data, err := fileio.Read(path, limit)
	if err != nil {
		return nil, err
	}
	content, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// OnlyCertificates returns the certificates in PEM data, without private keys and any other content.
func OnlyCertificates(content []byte) string {
	var certificates strings.Builder
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		_, err := x509.ParseCertificate(block.Bytes)
		if err == nil {
			certificates.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes}))
		}
	}
	return certificates.String()
}
