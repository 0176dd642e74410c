// Package golden checks that JSON formats stay compatible with what earlier builds have written. Fields and values may
// be added, but none may be renamed, removed or given another type.
//
// Start with Check. The tests of this package list the formats, and testdata/golden holds a sample of each.
package golden

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/source"
)

// Variable is an environment variable. If it is "add", Check writes the missing files, and adds new fields to the rest.
const Variable = "SLIPWAY_GOLDEN"

// Formats maps the name of a golden file to its Go type. Files are named after wire names, which outlive Go names.
type Formats map[string]reflect.Type

// Check compares each format with its file in testdata. It returns the struct types that the formats contain.
func Check(t *testing.T, product source.Product, formats Formats) map[source.TypeName]bool {
	t.Helper()
	samples := newSampler(product)
	for _, name := range slices.Sorted(maps.Keys(formats)) {
		t.Run(name, func(t *testing.T) {
			current, err := json.MarshalIndent(samples.of(formats[name]), "", " ")
			require.NoError(t, err)
			checkFile(t, filepath.Join("testdata", "golden", name+".json"), formats[name], current)
		})
	}
	paths, err := fs.Glob(os.DirFS("testdata/golden"), "*/*.json")
	require.NoError(t, err)
	for _, path := range paths {
		_, known := formats[strings.TrimSuffix(path, ".json")]
		assert.True(t, known, "earlier builds have written %s, and this one has no such format", path)
	}
	return samples.structs
}

func checkFile(t *testing.T, path string, format reflect.Type, current []byte) {
	adding := os.Getenv(Variable) == "add"
	stored, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		require.True(t, adding, "%s is missing; run this test with %s=add to write it", path, Variable)
	case err != nil:
		t.Fatal(err)
	default:
		losses, err := Losses(stored, format, current)
		require.NoError(t, err)
		require.Empty(t, losses, "earlier builds have written %s; add fields, and leave the others as they are", path)
	}
	if adding {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, append(current, '\n'), 0o644))
	}
}

// Losses lists what a stored sample has and the current one lacks, and what is lost when the stored sample is decoded
// and encoded again.
func Losses(stored []byte, format reflect.Type, current []byte) ([]string, error) {
	losses, err := compareJSON(stored, current)
	if err != nil || len(losses) > 0 {
		return losses, err
	}
	read := reflect.New(format).Interface()
	if err := json.Unmarshal(stored, read); err != nil {
		return nil, err
	}
	rewritten, err := json.Marshal(read)
	if err != nil {
		return nil, err
	}
	return compareJSON(stored, rewritten)
}

func compareJSON(before, after []byte) ([]string, error) {
	var values [2]any
	for i, encoded := range [][]byte{before, after} {
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		if err := decoder.Decode(&values[i]); err != nil {
			return nil, err
		}
	}
	return compare("$", values[0], values[1]), nil
}

func compare(path string, before, after any) []string {
	changed := []string{fmt.Sprintf("%s was like %#v, and is like %#v", path, before, after)}
	if before != nil && reflect.TypeOf(before) != reflect.TypeOf(after) {
		return changed
	}
	var losses []string
	switch before := before.(type) {
	case nil:
	case map[string]any:
		fields := after.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(before)) {
			if field, kept := fields[key]; kept {
				losses = append(losses, compare(path+"."+key, before[key], field)...)
			} else {
				losses = append(losses, path+"."+key+" is gone")
			}
		}
	case []any:
		items := after.([]any)
		if len(items) != len(before) {
			return changed
		}
		for i := range before {
			losses = append(losses, compare(path+"[]", before[i], items[i])...)
		}
	case string:
		choices := strings.Split(after.(string), separator)
		for choice := range strings.SplitSeq(before, separator) {
			if !slices.Contains(choices, choice) {
				return changed
			}
		}
	default:
		if before != after {
			return changed
		}
	}
	return losses
}
