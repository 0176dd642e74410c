package inventory

import (
	"encoding/json"
	"math"
	"strconv"
)

// Catalogue is what can be bought, where, and at what price.
type Catalogue struct {
	Types []ServerType
	// Zones has the network zone of each location.
	Zones    map[string]string
	Currency string
	// The prices of addresses go by location; those of floating IPs, by type and location.
	IPv4Prices                        map[string]Money
	FloatingIPPrices                  map[[2]string]Money
	VolumePricePerGB, ImagePricePerGB Money
}

// ServerType is a size of server.
type ServerType struct {
	Resource
	Architecture string
	Disk         int
	// Locations lists the locations where it has not been retired.
	Locations []string
	Prices    map[string]Money
}

// HasNameOrID reports whether a spec's word for the resource, a name or an ID, means this one.
func (r Resource) HasNameOrID(word string) bool {
	return word == r.Name || word == strconv.FormatInt(r.ID, 10)
}

// FindType returns the type with this name or ID, or nil.
func (c *Catalogue) FindType(word string) *ServerType {
	return find(c.Types, func(t ServerType) bool { return t.HasNameOrID(word) })
}

// Money is a net monthly price in millionths of the project's currency. Zero means none, or not known.
type Money int64

const million = 1e6

// ParseMoney reads one of the API's decimal prices.
func ParseMoney(decimal string) Money {
	value, _ := strconv.ParseFloat(decimal, 64) // A price that cannot be read is not known.
	return Money(math.Round(value * million))
}

// Times multiplies a price.
func (m Money) Times(factor float64) Money { return Money(math.Round(float64(m) * factor)) }

func (m Money) String() string { return strconv.FormatFloat(float64(m)/million, 'f', 2, 64) }

// MarshalJSON writes a number of the currency's units.
func (m Money) MarshalJSON() ([]byte, error) { return json.Marshal(float64(m) / million) }

// UnmarshalJSON reads what MarshalJSON writes.
func (m *Money) UnmarshalJSON(data []byte) error {
	*m = ParseMoney(string(data))
	return nil
}
