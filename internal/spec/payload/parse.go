package payload

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// A template is parsed in the caller's process. That takes memory in proportion to its size, and stack in proportion to
// its actions.
const (
	maxTemplateBytes = 4 << 20
	maxActions       = 50_000
)

// Parse checks a template's syntax. Its error is a *FileError.
func Parse(folder string, file taskdir.File) (*template.Template, error) {
	name := path.Join(folder, file.Name)
	source, fileErr := decodeTemplate(name, file.Content)
	if fileErr != nil {
		return nil, fileErr
	}
	if readsOtherServersInUTF16(file, source) {
		const message = "this template is in UTF-16, and names .Servers or SLIPWAY_NODE_CONFIG; save it as UTF-8"
		return nil, &FileError{Position: startOf(name), Message: message}
	}
	parsed, fileErr := parseTemplate(name, source)
	if fileErr != nil {
		return nil, fileErr
	}
	return parsed, nil
}

// readsOtherServersInUTF16 reports whether only decoding shows that a template reads about other servers. That is part
// of a task's digest, and ledgers have digests that were made without it. Accepting the template would run its task
// again although nobody has changed it.
func readsOtherServersInUTF16(file taskdir.File, source []byte) bool {
	isUTF16 := !bytes.HasSuffix(file.Content, source)
	return isUTF16 && (UsesServers(file) || UsesNodeConfig(file))
}

func decodeTemplate(name string, content []byte) ([]byte, *FileError) {
	source, err := taskdir.DecodeTemplate(content)
	if err != nil {
		return nil, &FileError{Position: startOf(name), Message: err.Error()}
	}
	return source, nil
}

func parseTemplate(name string, source []byte) (*template.Template, *FileError) {
	if len(source) > maxTemplateBytes || bytes.Count(source, []byte("{{")) > maxActions {
		const message = "this template is over the limit of 4 MiB or of 50,000 actions; split it"
		return nil, &FileError{Position: startOf(name), Message: message}
	}

	parsed, err := template.New("T").Option("missingkey=error").Funcs(templateFunctions()).Parse(string(source))
	if err != nil {
		return nil, templateError(err, startOf(name))
	}
	return parsed, nil
}

func templateFunctions() template.FuncMap {
	functions := sprig.TxtFuncMap()
	// These would give a template the worker's own environment and network.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["shquote"] = func(value any) string { return text.ShellQuote(fmt.Sprint(value)) }
	functions["index"] = strictIndex
	return functions
}

// strictIndex replaces the built-in index, which returns an empty value for a missing key even with missingkey=error.
func strictIndex(item reflect.Value, keys ...reflect.Value) (reflect.Value, error) {
	for _, key := range keys {
		item = concrete(item)
		key = concrete(key)
		isMapKey := item.Kind() == reflect.Map && key.IsValid() && key.Type().AssignableTo(item.Type().Key())
		isListIndex := item.Kind() == reflect.Slice && key.CanInt() && key.Int() >= 0 && key.Int() < int64(item.Len())

		switch {
		case isMapKey:
			item = item.MapIndex(key)
			if !item.IsValid() {
				return item, fmt.Errorf("map has no entry for key %q", key)
			}
		case isListIndex:
			item = item.Index(int(key.Int()))
		default:
			return item, fmt.Errorf("there is no item %v in this %s", key, item.Kind())
		}
	}
	return item, nil
}

// concrete returns the value inside an interface.
func concrete(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Interface {
		return value.Elem()
	}
	return value
}

// templateError takes the position out of the message of package template, whose errors have no field for it.
// An error without one is put at fallback.
func templateError(err error, fallback document.Position) *FileError {
	fileErr := &FileError{Position: fallback, Message: err.Error()}

	format := regexp.MustCompile(`(?s)^template: T:(\d+)(?::(\d+))?: (?:executing "T" )?(.*)`)
	match := format.FindStringSubmatch(err.Error())
	if match != nil {
		fileErr.Line, _ = strconv.Atoi(match[1])
		// The column counts from zero, and a syntax error has none.
		column, _ := strconv.Atoi(match[2])
		fileErr.Column = column + 1
		fileErr.Message = match[3]
	}

	if strings.Contains(fileErr.Message, "map has no entry for key") {
		fileErr.Message += "; set it in the spec, or test for it with hasKey"
	}
	return fileErr
}
