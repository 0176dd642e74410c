package payload

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// These are booleans to "if", and still print as they were typed.
type (
	titleBool bool
	upperBool bool
)

func (b titleBool) String() string { return map[titleBool]string{true: "True", false: "False"}[b] }
func (b upperBool) String() string { return strings.ToUpper(strconv.FormatBool(bool(b))) }

func templateValue(param desired.Param) (value any) {
	switch {
	case !param.Structured:
		return param.Value
	case param.Value == "True" || param.Value == "False":
		return titleBool(param.Value == "True")
	case param.Value == "TRUE" || param.Value == "FALSE":
		return upperBool(param.Value == "TRUE")
	}
	decoder := json.NewDecoder(strings.NewReader(param.Value))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // The spec's loader wrote it.
	return value
}

// strictIndex replaces the built-in index, which gives an empty value for a missing key whatever the template's options.
func strictIndex(item reflect.Value, keys ...reflect.Value) (reflect.Value, error) {
	unwrap := func(v reflect.Value) reflect.Value {
		if v.Kind() == reflect.Interface {
			return v.Elem()
		}
		return v
	}
	for _, key := range keys {
		item, key = unwrap(item), unwrap(key)
		switch {
		case item.Kind() == reflect.Map && key.IsValid() && key.Type().AssignableTo(item.Type().Key()):
			item = item.MapIndex(key)
			if !item.IsValid() {
				return item, fmt.Errorf("map has no entry for key %q", key)
			}
		case item.Kind() == reflect.Slice && key.CanInt() && key.Int() >= 0 && key.Int() < int64(item.Len()):
			item = item.Index(int(key.Int()))
		default:
			return item, fmt.Errorf("there is no item %v in this %s", key, item.Kind())
		}
	}
	return item, nil
}
