package hcloudsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func (c *Contract) check(r *http.Request, body []byte, resp response) (violations []string) {
	path := strings.TrimPrefix(r.URL.Path, "/v1")
	template, placeholders := c.find(path)
	op := c.paths[template][strings.ToLower(r.Method)]
	if op == nil {
		return []string{r.Method + " " + path + ": there is no such operation"}
	}

	call := r.Method + " " + template
	note := func(part string, err error) {
		if err != nil {
			message := strings.Join(strings.Fields(err.Error()), " ")
			violations = append(violations, fmt.Sprintf("%s: %s: %s", call, part, message))
		}
	}

	given := map[string]map[string][]string{"path": placeholders, "query": r.URL.Query()}
	for _, p := range op.Parameters {
		note("parameter "+p.Name, p.check(given[p.In][p.Name]))
		delete(given[p.In], p.Name)
	}
	for name := range given["query"] {
		if !isExemptParameter(call, name) {
			note("parameter "+name, errors.New("there is no such parameter"))
		}
	}

	if op.Body != nil && !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		note("request", errors.New("the content type is not JSON"))
	}
	if !isExemptBody(call, body) {
		note("request", op.Body.check(body))
	}

	status := strconv.Itoa(resp.status)
	expected := op.Responses[status]
	if expected == nil {
		expected = op.Responses[status[:1]+"xx"]
	}
	if expected == nil {
		note("reply "+status, errors.New("there is no such status"))
	} else {
		note("reply "+status, expected.check(resp.body))
	}
	return violations
}

func (c *content) check(body []byte) error {
	if c != nil && c.Types["application/json"].Schema != nil {
		return c.Types["application/json"].Schema.check(body)
	}
	if len(body) > 0 {
		return errors.New("there should be no body")
	}
	return nil
}

func (s *lazySchema) check(body []byte) error {
	compiled, err := s.compiled()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}

func (p parameter) check(values []string) error {
	if len(values) == 0 {
		if p.Required {
			return errors.New("it is required")
		}
		return nil
	}
	compiled, err := p.Schema.compiled()
	if err != nil {
		return err
	}
	// A URL holds only text, so the schema decides which JSON type a value has.
	asJSON := func(text string, s *jsonschema.Schema) json.RawMessage {
		if hasType(s, "string") || !json.Valid([]byte(text)) {
			return respond(0, text).body
		}
		return json.RawMessage(text)
	}
	if !hasType(compiled, "array") {
		if len(values) > 1 {
			return errors.New("it is given more than once")
		}
		return p.Schema.check(asJSON(values[0], compiled))
	}
	var items []json.RawMessage
	for _, text := range values {
		items = append(items, asJSON(text, compiled.Items2020))
	}
	return p.Schema.check(respond(0, items).body)
}

func hasType(s *jsonschema.Schema, name string) bool {
	return s != nil && s.Types != nil && slices.Contains(s.Types.ToStrings(), name)
}
