package schema

import (
	"encoding"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// textValue is a pointer to one of this package's scalar types.
type textValue[T any] interface {
	*T
	encoding.TextUnmarshaler
}

// Validate returns the error that decoding value as a T would give.
func Validate[T any, P textValue[T]](value string) error {
	return P(new(T)).UnmarshalText([]byte(value))
}

// ParseKey decodes a key that the user has chosen, such as a server's name, as a T. what starts the problem's message.
func ParseKey[T any, P textValue[T]](what, key string, at document.Position, problems *document.Problems) T {
	var parsed T
	if err := P(&parsed).UnmarshalText([]byte(key)); err != nil {
		problems.Add(at, "%s %v", what, err)
	}
	return parsed
}

// DurationOr returns a duration from the spec if it is valid, and otherwise the default.
func DurationOr[T Duration | DurationOrZero](value document.Value[T], defaultValue time.Duration) text.Duration {
	return text.Duration(value.Or(T(defaultValue)))
}

// Strings converts values to plain strings. The result is never nil, so that it is stored as [] and not as null.
func Strings[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}

// DistinctStrings is like Strings, but keeps only the first occurrence of each value.
func DistinctStrings[T ~string](values []T) []string {
	distinct := []string{}
	for _, value := range values {
		if !slices.Contains(distinct, string(value)) {
			distinct = append(distinct, string(value))
		}
	}
	return distinct
}

// SortedStrings returns the distinct values as sorted strings, or nil if there are none.
func SortedStrings[T ~string](values []T) []string {
	return slices.Compact(slices.Sorted(slices.Values(Strings(values))))
}

// StringMap converts entries to a map, in which the last entry for a key wins. The result is never nil.
func StringMap[T ~string](entries document.Map[T]) map[string]string {
	converted := map[string]string{}
	for _, entry := range entries {
		converted[entry.Key] = string(entry.V)
	}
	return converted
}
