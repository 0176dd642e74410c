package inventory

import (
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// Catalogue is what Hetzner offers, where, and at what price.
type Catalogue struct {
	Types []ServerType
	// Zones maps each location to its network zone.
	Zones    map[string]string
	Currency string
	// IPv4Prices has the price of a server's public IPv4 address, by location.
	IPv4Prices map[string]Money
	// FloatingIPPrices is keyed by the address type and the location.
	FloatingIPPrices map[[2]string]Money
	VolumePricePerGB Money
	ImagePricePerGB  Money
}

// ServerType is a size of server, such as cx23.
type ServerType struct {
	Resource
	Architecture string
	// Disk is in GB.
	Disk int
	// Locations lists where new servers of the type can be created. It is empty for a retired type.
	Locations []string
	// UnavailableAfter has the locations where the type is deprecated or retired, and when its offer ends there.
	UnavailableAfter map[string]time.Time
	// Prices is keyed by location.
	Prices map[string]Money
}

// FindType returns the server type with this name or ID, or nil.
func (c *Catalogue) FindType(nameOrID string) *ServerType {
	return find(c.Types, func(t ServerType) bool { return t.HasNameOrID(nameOrID) })
}

// Money is a net monthly price, in millionths of the project's currency. Zero means free, or not known.
type Money int64

const millionthsPerUnit = 1e6

// ParseMoney reads one of the API's decimal prices. A price that cannot be read is not known, and gives zero.
func ParseMoney(decimal string) Money {
	units, _ := strconv.ParseFloat(decimal, 64)
	return Money(math.Round(units * millionthsPerUnit))
}

// Times multiplies the price.
func (m Money) Times(factor float64) Money { return Money(math.Round(float64(m) * factor)) }

// String returns the price in units of the currency, with two decimals.
func (m Money) String() string { return strconv.FormatFloat(m.units(), 'f', 2, 64) }

// MarshalJSON writes the price as a number, in units of the currency.
func (m Money) MarshalJSON() ([]byte, error) { return json.Marshal(m.units()) }

// UnmarshalJSON reads what MarshalJSON writes.
func (m *Money) UnmarshalJSON(data []byte) error {
	*m = ParseMoney(string(data))
	return nil
}

func (m Money) units() float64 { return float64(m) / millionthsPerUnit }
