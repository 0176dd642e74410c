package hcloudsim

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// ContractVariable is the environment variable that holds the path of Hetzner's OpenAPI file. It is optional.
const ContractVariable = "HCLOUD_OPENAPI"

// Contract is Hetzner's OpenAPI file. Any number of clouds can share one.
type Contract struct {
	// paths holds the operations by path and method.
	paths map[string]map[string]*operation
}

type operation struct {
	Parameters []parameter `json:"parameters"`
	Body       *content    `json:"requestBody"`
	// Responses are by status, or by class, as in "4xx".
	Responses map[string]*content `json:"responses"`
}

type parameter struct {
	Name     string      `json:"name"`
	In       string      `json:"in"`
	Required bool        `json:"required"`
	Schema   *lazySchema `json:"schema"`
}

type content struct {
	Types map[string]struct {
		Schema *lazySchema `json:"schema"`
	} `json:"content"`
}

// lazySchema is a JSON schema that is compiled on first use.
type lazySchema struct {
	compiled func() (*jsonschema.Schema, error)
}

func (s *lazySchema) UnmarshalJSON(data []byte) error {
	data = slices.Clone(data)
	s.compiled = sync.OnceValues(func() (*jsonschema.Schema, error) {
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		amendSchema(document)
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		if err := compiler.AddResource("urn:contract", document); err != nil {
			return nil, err
		}
		return compiler.Compile("urn:contract")
	})
	return nil
}

// LoadContract reads an OpenAPI file, which may be compressed with gzip.
func LoadContract(path string) (*Contract, error) {
	data, err := os.ReadFile(path)
	unzipped, notZipped := gzip.NewReader(bytes.NewReader(data))
	if notZipped == nil {
		data, err = io.ReadAll(unzipped)
	}
	var file struct {
		Paths map[string]map[string]*operation `json:"paths"`
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI file %s: %w", path, err)
	}
	if len(file.Paths) == 0 {
		return nil, fmt.Errorf("%s is not an OpenAPI file: it has no paths", path)
	}
	contract := &Contract{paths: file.Paths}
	contract.amendOperations()
	return contract, nil
}

//nolint:gochecknoglobals // The file is large, and one process creates many clouds.
var environmentContract = sync.OnceValues(func() (*Contract, error) {
	path := os.Getenv(ContractVariable)
	if path != "" {
		return LoadContract(path)
	}
	return nil, nil
})

// Violations lists the ways in which requests and responses have broken the contract, without duplicates.
func (c *Cloud) Violations() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.violations)
}

func (c *Cloud) recordViolations(r *http.Request, body []byte, resp response) {
	if c.options.Contract == nil {
		return
	}
	found := c.options.Contract.check(r, body, resp)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, violation := range found {
		if !slices.Contains(c.violations, violation) {
			c.violations = append(c.violations, violation)
		}
	}
}

// find returns the path template that matches with the fewest placeholders, and the values of those placeholders.
func (c *Contract) find(path string) (best string, values map[string][]string) {
	words := strings.Split(path, "/")
	for template := range c.paths {
		found := map[string][]string{}
		fits := slices.EqualFunc(strings.Split(template, "/"), words, func(part, word string) bool {
			name, isPlaceholder := strings.CutPrefix(part, "{")
			if isPlaceholder {
				found[strings.TrimSuffix(name, "}")] = []string{word}
				return word != ""
			}
			return part == word
		})
		if fits && (best == "" || len(found) < len(values)) {
			best = template
			values = found
		}
	}
	return best, values
}
