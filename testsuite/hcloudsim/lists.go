package hcloudsim

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

// page responds with the requested page of the items, under the given key.
func page[T any](r request, key string, items []T) response {
	number := func(name string, fallback int) int {
		n, err := strconv.Atoi(r.URL.Query().Get(name))
		if err == nil && n > 0 && n < 1<<20 {
			return n
		}
		return fallback
	}
	largest := 50
	if key == "rrsets" {
		largest = 100
	}
	p := pagination{Page: number("page", 1), PerPage: number("per_page", 25), TotalEntries: len(items)}
	if p.PerPage > largest && r.options.OversizedPageIsInvalid {
		p.PerPage = 25
	}
	p.PerPage = min(p.PerPage, largest)
	p.LastPage = max(1, (len(items)+p.PerPage-1)/p.PerPage)
	if p.Page > 1 {
		p.PreviousPage = new(p.Page - 1)
	}
	if p.Page < p.LastPage {
		p.NextPage = new(p.Page + 1)
	}

	from := min((p.Page-1)*p.PerPage, len(items))
	to := min(from+p.PerPage, len(items))
	shown := append([]T{}, items[from:to]...)
	return object(http.StatusOK, fieldOf(key, shown), fieldOf("meta", map[string]pagination{"pagination": p}))
}

// idsWhere returns the keys of the wanted values, in order.
func idsWhere[T any](items map[int64]T, wanted func(T) bool) []int64 {
	ids := []int64{}
	for id, item := range items {
		if wanted(item) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func find[T any](items []T, wanted func(T) bool) (item T, found bool) {
	i := slices.IndexFunc(items, wanted)
	if i >= 0 {
		return items[i], true
	}
	return item, false
}

// pointsTo reports whether an optional value is set and equal to value.
func pointsTo[T comparable](optional *T, value T) bool { return optional != nil && *optional == value }

// byID returns a map's values in the order of their keys.
func byID[T any](items map[int64]T) []T {
	var sorted []T
	for _, id := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[id])
	}
	return sorted
}

// has reports whether a filter is absent from the query, or names the value.
func (r request) has(filter, value string) bool {
	values := r.URL.Query()[filter]
	return len(values) == 0 || slices.Contains(values, value)
}

func (r request) selects(labels map[string]string) bool {
	return selects(r.URL.Query().Get("label_selector"), labels)
}

// selectorTerm is compiled only once, because listing matches every server against every firewall.
var selectorTerm = regexp.MustCompile(`[^,(]+(\([^)]*\))?`)

func selects(selector string, labels map[string]string) bool {
	terms := selectorTerm.FindAllString(selector, -1)
	return !slices.ContainsFunc(terms, func(term string) bool { return !termMatches(strings.TrimSpace(term), labels) })
}

func termMatches(term string, labels map[string]string) bool {
	among := func(key string, values ...string) bool {
		value, present := labels[strings.TrimSpace(key)]
		return present &&
			(len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return strings.Trim(v, " ()") == value }))
	}
	for _, operator := range []string{" notin ", " in ", "!=", "==", "="} {
		key, values, found := strings.Cut(term, operator)
		if found {
			return among(key, strings.Split(values, ",")...) != (operator == " notin " || operator == "!=")
		}
	}
	key, negated := strings.CutPrefix(term, "!")
	return among(key) != negated
}

func validLabels(labels map[string]string) bool {
	const word = `[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?`
	keys := regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?` + word + `$`)
	values := regexp.MustCompile(`^(` + word + `)?$`)
	for key, value := range labels {
		if !keys.MatchString(key) || !values.MatchString(value) || strings.HasPrefix(key, "hetzner.cloud/") {
			return false
		}
	}
	return true
}

func orEmpty(labels map[string]string) map[string]string {
	if labels == nil {
		return map[string]string{}
	}
	return labels
}
