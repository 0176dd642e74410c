package document

import "reflect"

// Limits on the memory that decoded values take. The limit on a file's size is not enough, because an item as short as
// {} can decode into a large struct. The largest valid spec needs a fraction of either.
const (
	maxCollectionBytes = 64 << 20
	maxDecodedBytes    = 512 << 20
)

// reserveMemory accounts for decoding each entry of a list or a map into entryType, and reports whether that is within
// the limits. If it is not, it adds a last problem, after which IsFull is true.
func (p *Problems) reserveMemory(node *Node, key string, entryType reflect.Type) bool {
	const advice = "use pools and classes for what repeats"
	if p.IsFull() {
		return false
	}

	count := len(node.Items) + len(node.Fields)
	size := count * int(entryType.Size())
	p.decodedBytes += size

	switch {
	case size > maxCollectionBytes:
		p.Add(node.At, "%s has %d entries, which is far over any limit; %s", key, count, advice)
	case p.decodedBytes > maxDecodedBytes:
		p.Add(node.At, "with %s, there are more entries than the limit on memory allows; %s", key, advice)
	default:
		return true
	}
	p.outOfMemory = true
	return false
}
