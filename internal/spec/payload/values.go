package payload

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// These types are booleans to a template's if, and still print as they were written in the spec.
type (
	titleBool bool
	upperBool bool
)

func (b titleBool) String() string {
	if b {
		return "True"
	}
	return "False"
}

func (b upperBool) String() string { return strings.ToUpper(strconv.FormatBool(bool(b))) }

func templateValues(params []desired.Param) map[string]any {
	values := map[string]any{}
	for _, param := range params {
		values[param.Name] = templateValue(param)
	}
	return values
}

// templateValue returns a parameter's value as a template sees it: as text, a boolean, a list or a map.
func templateValue(param desired.Param) any {
	if !param.Structured {
		return param.Value
	}
	switch param.Value {
	case "True", "False":
		return titleBool(param.Value == "True")
	case "TRUE", "FALSE":
		return upperBool(param.Value == "TRUE")
	}

	// A number stays as it was written, so that 1.10 does not become 1.1.
	decoder := json.NewDecoder(strings.NewReader(param.Value))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // The spec's loader has written this JSON.
	return value
}

// paramOf is the inverse of templateValue.
func paramOf(name string, value any) (desired.Param, error) {
	switch value := value.(type) {
	case string:
		return desired.Param{Name: name, Value: value}, nil
	case titleBool, upperBool:
		return desired.Param{Name: name, Value: fmt.Sprint(value), Structured: true}, nil
	default:
		encoded, err := json.Marshal(value)
		return desired.Param{Name: name, Value: string(encoded), Structured: true}, err
	}
}
