package cloudinit

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// jinjaValue stands for the value of an expression, which only the server knows.
const jinjaValue = "__jinja__"

// addTemplate merges a template of a cloud-config if it can be read without the server.
func (c *Config) addTemplate(template, mergeType string) {
	_, body, _ := strings.Cut(strings.TrimSpace(template), "\n")
	contentType := typeByFirstLine(body)
	if contentType == scriptType || contentType == boothookType {
		return
	}

	config := parseTemplate(body)
	if config != nil {
		c.root = mergeConfig(c.root, config, mergeType)
	} else if regexp.MustCompile(`users?["']?\s*:`).MatchString(template) {
		c.isIncomplete = true
	}
}

// parseTemplate returns nil unless the body is a cloud-config whose expressions only fill in values, and none of those
// that decide its users.
func parseTemplate(body string) *yaml.Node {
	comment := regexp.MustCompile(`(?s)\{#.*?#\}\n?`)
	expression := regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	body = comment.ReplaceAllString(body, "")
	body = expression.ReplaceAllString(body, jinjaValue)
	hasStatement := strings.Contains(body, "{%")
	if hasStatement || typeByFirstLine(body) != cloudConfigType {
		return nil
	}

	config, err := parseYAML(body)
	if err != nil || config == nil || config.Kind != yaml.MappingNode {
		return nil
	}
	for key, value := range fields(config) {
		decidesUsers := slices.Contains([]string{"user", "users", "system_info", "merge_how", "merge_type"}, key)
		if strings.Contains(key, jinjaValue) || (decidesUsers && hasExpression(value)) {
			return nil
		}
	}
	return config
}

func hasExpression(node *yaml.Node) bool {
	return strings.Contains(node.Value, jinjaValue) || slices.ContainsFunc(node.Content, hasExpression)
}
