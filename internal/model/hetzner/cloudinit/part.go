package cloudinit

import (
	"cmp"
	"net/textproto"
	"regexp"
	"strings"
)

const (
	cloudConfigHeader = "#cloud-config"

	contentTypeHeader = "Content-Type"
	mergeTypeHeader   = "Merge-Type"
)

// The types of parts that cloud-init knows by their first line.
const (
	cloudConfigType = "text/cloud-config"
	archiveType     = "text/cloud-config-archive"
	jsonPatchType   = "text/cloud-config-jsonp"
	boothookType    = "text/cloud-boothook"
	includeType     = "text/x-include-url"
	includeOnceType = "text/x-include-once-url"
	jinjaType       = "text/jinja2"
	partHandlerType = "text/part-handler"
	scriptType      = "text/x-shellscript"

	// plainType is that of a part which cloud-init ignores.
	plainType = "text/plain"
)

// part is one document of some user data. Its body has no transfer encoding.
type part struct {
	header textproto.MIMEHeader
	body   string
}

func newPart(body string) part {
	contentType := cmp.Or(typeByFirstLine(body), plainType)
	return part{header: textproto.MIMEHeader{contentTypeHeader: {contentType + `; charset="utf-8"`}}, body: body}
}

func newConfigPart(body, mergeType string) part {
	p := newPart(body)
	p.header.Set(mergeTypeHeader, mergeType)
	return p
}

// typeByFirstLine returns "" for a document that starts with nothing that cloud-init knows.
func typeByFirstLine(body string) string {
	start := strings.ToLower(strings.TrimSpace(body))
	for _, known := range []struct{ prefix, contentType string }{
		{"#cloud-config-archive", archiveType},
		{"#cloud-config-jsonp", jsonPatchType},
		{cloudConfigHeader, cloudConfigType},
		{"#cloud-boothook", boothookType},
		{"#include-once", includeOnceType},
		{"#include", includeType},
		{"## template: jinja", jinjaType},
		{"#part-handler", partHandlerType},
		{"#!", scriptType},
	} {
		if strings.HasPrefix(start, known.prefix) {
			return known.contentType
		}
	}
	return ""
}

func (p part) declaredType() string {
	declared, _, _ := strings.Cut(p.header.Get(contentTypeHeader), ";")
	return cmp.Or(strings.ToLower(strings.TrimSpace(declared)), plainType)
}

// contentType returns the type as which cloud-init handles the part. For a few declared types, the first line decides.
func (p part) contentType() string {
	declared := p.declaredType()
	if declared == plainType || declared == scriptType || declared == "text/x-not-multipart" {
		return cmp.Or(typeByFirstLine(p.body), declared)
	}
	return declared
}

// decompressed returns what cloud-init makes of a compressed part, which loses its headers.
func (p part) decompressed() (part, error) {
	if !regexp.MustCompile(`^application/(x-)?(gzip|gunzip|compress)`).MatchString(p.declaredType()) {
		return p, nil
	}
	body, err := gunzip([]byte(p.body))
	return newPart(string(body)), err
}
