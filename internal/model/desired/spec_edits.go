package desired

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// SpecEditsToRemove tells the user how to edit the spec so that the next apply does not recreate the removed servers.
// roster names the servers that exist. Pool members that are missing from it were removed earlier, and stay removed.
func (c *Cluster) SpecEditsToRemove(removed, roster []string) []string {
	remains := func(name string) bool { return !slices.Contains(removed, name) && slices.Contains(roster, name) }

	var edits []string
	editedPools := map[string]bool{}
	for _, server := range c.Servers {
		// A server from a template has nothing in the spec to edit.
		if !slices.Contains(removed, server.Name) || server.Template != "" {
			continue
		}
		if server.hasOwnEntry() {
			edits = append(edits, "remove servers."+server.Name)
		} else if !editedPools[server.Pool] {
			editedPools[server.Pool] = true
			edits = append(edits, c.poolEdit(server.Pool, remains))
		}
	}
	return edits
}

// hasOwnEntry reports whether the host comes from an entry under servers, and not from the count of a pool.
func (h *Host) hasOwnEntry() bool {
	joinedPool := h.Hetzner == nil && !strings.HasPrefix(h.Name, h.Pool+"-")
	return h.Pool == "" || joinedPool || h.FleetNode.MachineID != ""
}

// poolEdit gives the count and the exclusions that leave a pool with exactly its remaining members.
func (c *Cluster) poolEdit(pool string, remains func(name string) bool) string {
	var remaining []string
	for _, server := range c.Servers {
		if server.Pool == pool && remains(server.Name) {
			remaining = append(remaining, server.Name)
		}
	}

	// Numbers above the highest remaining member need no exclusion, because the count ends before them.
	var excluded []string
	found := 0
	for number := 1; found < len(remaining); number++ {
		name := pool + "-" + strconv.Itoa(number)
		if slices.Contains(remaining, name) {
			found++
		} else {
			excluded = append(excluded, name)
		}
	}
	return fmt.Sprintf("in pools.%s, set count: %d and exclude: [%s]", pool, len(remaining), strings.Join(excluded, ", "))
}
