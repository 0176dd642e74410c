package manifests

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
)

// Item is something that Slipway has applied, or has set out to.
type Item struct {
	Ref
	// Hash is keyed. It is empty until what the spec said is known to have arrived.
	Hash        string `json:"hash,omitempty"`
	DefinedKind string `json:"defines,omitempty"`
}

// Diff leads from one inventory to the next.
type Diff struct {
	Wanted []Item `json:"wanted,omitempty"`
	// Create and Change are among the wanted. Remove is in the order of removal.
	Create []Ref  `json:"create,omitempty"`
	Change []Ref  `json:"change,omitempty"`
	Remove []Item `json:"remove,omitempty"`
}

// Inventory returns the content as an inventory.
func (c Content) Inventory(key []byte) (items []Item) {
	for _, object := range c.ObjectsInApplyOrder() {
		items = append(items, Item{Ref: object.Ref, Hash: keyed(key, object.JSON), DefinedKind: object.DefinedKind})
	}
	for _, release := range c.Releases {
		items = append(items, Item{Ref: release.Ref, Hash: release.Hash(key)})
	}
	return items
}

// Hash changes with the chart or a value, and not with how either is got. It fits into a label.
func (r Release) Hash(key []byte) string {
	encoded, _ := json.Marshal(Release{Chart: r.Chart, Values: r.Values, Secrets: r.Secrets}) // Its raw parts have been parsed.
	return keyed(key, encoded)
}

func keyed(key, data []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Compare returns the work that turns what has been applied into what is wanted.
func Compare(applied, wanted []Item) Diff {
	work, left := Diff{Wanted: wanted}, map[Ref]string{}
	for _, item := range applied {
		left[item.Ref] = item.Hash
	}
	for _, item := range wanted {
		if hash, known := left[item.Ref]; !known {
			work.Create = append(work.Create, item.Ref)
		} else if hash != item.Hash {
			work.Change = append(work.Change, item.Ref)
		}
		delete(left, item.Ref)
	}
	for _, item := range slices.Backward(applied) {
		if _, dropped := left[item.Ref]; dropped {
			work.Remove = append(work.Remove, item)
		}
	}
	slices.SortStableFunc(work.Remove, func(a, b Item) int { return cmp.Compare(a.removalRank(), b.removalRank()) })
	return work
}

// Inventory returns what may be in the cluster once the work has begun, or what is there once it is done.
func (w Diff) Inventory(done bool) []Item {
	if done {
		return w.Wanted
	}
	unsure := map[Ref]bool{}
	for _, ref := range slices.Concat(w.Create, w.Change) {
		unsure[ref] = true
	}
	items := slices.Clone(w.Wanted)
	for _, item := range slices.Backward(w.Remove) {
		items, unsure[item.Ref] = append(items, item), true
	}
	for i, item := range items {
		if unsure[item.Ref] {
			items[i].Hash = ""
		}
	}
	return items
}

// Contains reports whether deleting this namespace or definition would delete the other too.
func (i Item) Contains(other Ref) bool {
	return i.Kind == KindNamespace && other.Namespace == i.Name || i.DefinedKind == other.Kind
}

// WantedDependent returns something wanted that a removal would take along.
func (w Diff) WantedDependent(removal Item) (dependent Ref, found bool) {
	for _, item := range w.Wanted {
		if removal.Contains(item.Ref) {
			return item.Ref, true
		}
	}
	return Ref{}, false
}

// ChangesReleases reports whether any release is installed or upgraded.
func (w Diff) ChangesReleases() bool {
	return slices.ContainsFunc(slices.Concat(w.Create, w.Change), func(ref Ref) bool { return ref.Kind == KindRelease })
}
