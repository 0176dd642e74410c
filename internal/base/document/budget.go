package document

import "reflect"

// Limits on the memory that decoded values take. A short item can stand for a large struct,
// so the limit on a file's size does not bound that. The largest valid spec needs a fraction of either.
const (
	maxCollectionBytes = 64 << 20
	maxDecodedBytes    = 512 << 20
)

// reserve reports whether there is room to decode the entries of a list or a map. If not, it ends the search for problems.
func (p *Problems) reserve(node *Node, key string, entry reflect.Type) bool {
	if p.IsFull() {
		return false
	}
	count := len(node.Items) + len(node.Fields)
	size := count * int(entry.Size())
	p.decodedBytes += size
	switch {
	case size > maxCollectionBytes:
		p.Add(node.At, "%s has %d entries, which is far over any limit; use pools and classes for what repeats", key, count)
	case p.decodedBytes > maxDecodedBytes:
		p.Add(node.At, "with %s, there are more entries than the limit on memory allows; use pools and classes for what repeats", key)
	default:
		return true
	}
	p.exhausted = true
	return false
}
