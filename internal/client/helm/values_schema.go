package helm

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

const (
	// schemaURL is where Helm takes a chart's schema to be. Relative references start from it.
	schemaURL          = "file:///values.schema.json"
	schemaFetchTimeout = 15 * time.Second
)

// checkValues checks values against the schemas of the chart and of the dependencies that they enable.
//
// It replaces Helm's own check, which lets a schema read any file of the worker, and quotes that file in its errors.
func (s chartSource) checkValues(values jsonObject) error {
	loaded, err := s.load()
	if err != nil {
		return err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return err
	}
	withDefaults, err := util.CoalesceValues(loaded, values)
	if err != nil {
		return err
	}
	return checkSchemas(loaded, withDefaults)
}

func checkSchemas(loaded *chart.Chart, values jsonObject) error {
	errs := []error{checkSchema(loaded, values)}
	for _, dependency := range loaded.Dependencies() {
		if ownValues, ok := values[dependency.Name()].(jsonObject); ok {
			errs = append(errs, checkSchemas(dependency, ownValues))
		}
	}
	return errors.Join(errs...)
}

func checkSchema(loaded *chart.Chart, values jsonObject) error {
	if loaded.Schema == nil {
		return nil
	}
	schema, err := compileSchema(loaded.Schema)
	if err != nil {
		return fmt.Errorf("cannot use the values.schema.json of %s: %w", loaded.Name(), err)
	}
	if err := schema.Validate(values); err != nil {
		// The first line names only schemaURL.
		_, reasons, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("the values do not meet the schema of %s:\n%s", loaded.Name(), reasons)
	}
	return nil
}

func compileSchema(encoded []byte) (*jsonschema.Schema, error) {
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaLoader{})
	if err := compiler.AddResource(schemaURL, decoded); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// schemaLoader fetches what a schema refers to.
type schemaLoader struct{}

func (schemaLoader) Load(reference string) (any, error) {
	parsed, err := url.Parse(reference)
	if err != nil {
		return nil, err
	}
	switch parsed.Scheme {
	case "http", "https":
		return (&util.HTTPURLLoader{Timeout: schemaFetchTimeout}).Load(reference)
	case "urn":
		return true, nil // Helm cannot resolve these either, and accepts any value.
	default:
		return nil, errors.New("a schema may refer only to itself and to HTTP URLs; put that definition in its $defs")
	}
}
