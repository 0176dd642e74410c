package cloudinit

import (
	"cmp"
	"errors"
	"fmt"
	"net/textproto"

	"go.yaml.in/yaml/v4"

	"github.com/slipway/slipway/internal/base/text"
)

// Merge returns the configuration that cloud-init makes of user data, as far as that can be told without the server.
// It leaves out includes, JSON patches, part handlers, and templates that have statements or compute their users.
func Merge(data string) (Config, error) {
	unpacked, err := Unpack([]byte(data))
	if err != nil {
		return Config{}, err
	}
	parts, err := splitParts(unpacked)
	if err != nil {
		return Config{}, err
	}
	return mergeParts(parts)
}

func mergeParts(parts []part) (Config, error) {
	c := Config{root: &yaml.Node{Kind: yaml.MappingNode}}
	for i, p := range parts {
		err := c.addPart(p)
		if err != nil && len(parts) > 1 {
			return Config{}, fmt.Errorf("part %d: %w", i+1, err)
		}
		if err != nil {
			return Config{}, err
		}
	}
	return c, nil
}

func (c *Config) addPart(p part) error {
	p, err := p.decompressed()
	if err != nil {
		return err
	}
	mergeType := cmp.Or(p.header.Get(mergeTypeHeader), p.header.Get("X-"+mergeTypeHeader))

	switch p.contentType() {
	case cloudConfigType:
		config, err := parseAs(yaml.MappingNode, "a cloud-config must be a map", p.body)
		if config != nil {
			c.root = mergeConfig(c.root, config, mergeType)
		}
		return err
	case archiveType:
		return c.addArchive(p.body)
	case jinjaType:
		c.addTemplate(p.body, mergeType)
	case includeType, includeOnceType, jsonPatchType, partHandlerType:
		c.isIncomplete = true
	}
	return nil
}

// parseAs returns nil for an empty document.
func parseAs(kind yaml.Kind, rule, source string) (*yaml.Node, error) {
	root, err := parseYAML(source)
	switch {
	case err != nil:
		return nil, errors.New(text.Line(err.Error(), 200))
	case root == nil || isNull(root):
		return nil, nil
	case root.Kind != kind:
		return nil, errors.New(rule)
	}
	return root, nil
}

func (c *Config) addArchive(source string) error {
	entries, err := parseAs(yaml.SequenceNode, "an archive must be a list", source)
	if err != nil {
		return err
	}
	for i, entry := range itemsOf(entries) {
		content := cmp.Or(valueAt(entry, "content"), entry)
		contentType := cmp.Or(scalarAt(entry, "type"), typeByFirstLine(content.Value), cloudConfigType)
		// cloud-init unpacks no archive within an archive.
		if contentType == archiveType {
			continue
		}
		if content.Tag == "!!binary" {
			c.isIncomplete = true
			continue
		}

		header := textproto.MIMEHeader{
			contentTypeHeader: {contentType},
			mergeTypeHeader:   {cmp.Or(scalarAt(entry, mergeTypeHeader), scalarAt(entry, "X-"+mergeTypeHeader))},
		}
		if err := c.addPart(part{header: header, body: content.Value}); err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}
