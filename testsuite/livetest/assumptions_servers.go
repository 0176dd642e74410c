package livetest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// releaseLimit is how long Slipway retries an error that may pass.
const releaseLimit = 90 * time.Second

func createListsItsActions(t timeline, seen *evidence) {
	for _, e := range t.calls("*", "POST /servers") {
		var order schema.ServerCreateRequest
		if e.reply.Server == nil || json.Unmarshal(e.Request, &order) != nil {
			continue
		}
		wanted := map[string]bool{
			"start_server":      order.StartAfterCreate == nil || *order.StartAfterCreate,
			"attach_to_network": len(order.Networks) > 0,
			"apply_firewall":    len(order.Firewalls) > 0,
			"attach_volume":     len(order.Volumes) > 0,
		}
		for command, isWanted := range wanted {
			if isWanted {
				isListed := slices.ContainsFunc(e.reply.Actions, func(a schema.Action) bool { return a.Command == command })
				seen.expect(isListed, "%s %s", command, choose(isListed, "listed", "missing"))
			}
		}
	}
}

func serverListsItsActions(t timeline, seen *evidence) {
	for _, create := range t.calls(probeClient, "POST /servers") {
		for _, listing := range t.calls(probeClient, "GET /servers/*/actions") {
			for _, started := range create.reply.Actions {
				isListed := slices.ContainsFunc(listing.reply.Actions, func(a schema.Action) bool { return a.ID == started.ID })
				seen.expect(isListed, "%s %s", started.Command, choose(isListed, "listed", "missing"))
			}
		}
	}
}

func actionsStayReadable(t timeline, seen *evidence) {
	for _, e := range t.calls("*", "GET /actions") {
		query, _ := url.ParseQuery(e.Query) // The client library has encoded it.
		if e.answer() == "accepted" {
			isComplete := len(e.reply.Actions) == len(slices.Compact(slices.Sorted(slices.Values(query["id"]))))
			seen.expect(isComplete, "%s", choose(isComplete, "all listed", "some missing"))
		}
	}
}

func createdWithoutInterface(t timeline, seen *evidence) {
	for _, e := range t.calls(slipwayClient, "POST /servers") {
		var order schema.ServerCreateRequest
		if json.Unmarshal(e.Request, &order) != nil || order.PublicNet == nil || len(order.Networks) > 0 {
			continue
		}
		// Other refusals, such as that of a type that is sold out, say nothing about the interfaces.
		isDecisive := e.answer() == "accepted" || e.answer() == "invalid_input"
		if !order.PublicNet.EnableIPv4 && !order.PublicNet.EnableIPv6 && isDecisive {
			expectAnswer(seen, e, "accepted")
		}
	}
}

func hasNetwork(s reading) bool { return len(s.PrivateNet) > 0 }

func hasFirewall(s reading) bool {
	return slices.ContainsFunc(s.PublicNet.Firewalls, func(f schema.ServerFirewall) bool { return f.Status == "applied" })
}

func attachmentShowsNoSooner(t timeline, seen *evidence) {
	for command, shows := range map[string]func(reading) bool{
		"attach_to_network": hasNetwork,
		"apply_firewall":    hasFirewall,
	} {
		for _, a := range t.actionsNamed(command) {
			for _, s := range t.readingsDuring(a) {
				seen.expect(!shows(s), "%s %s", command, choose(shows(s), "shown", "not shown"))
			}
		}
	}
}

func successShowsAtOnce(t timeline, seen *evidence) {
	isRunning := func(s reading) bool { return s.Status == "running" }
	effects := map[string]func(reading) bool{
		"start_server":       isRunning,
		"change_server_type": isRunning,
		"attach_to_network":  hasNetwork,
		"attach_volume":      func(s reading) bool { return len(s.Volumes) > 0 },
		"apply_firewall":     hasFirewall,
	}
	for command, shows := range effects {
		for _, a := range t.actionsNamed(command) {
			after, found := t.readingAfter(a)
			if found && a.hasSucceeded() {
				seen.expect(shows(after), "%s %s", command, choose(shows(after), "shown", "not shown"))
			}
		}
	}
}

func attachmentEndsAfterStart(t timeline, seen *evidence) {
	for _, start := range t.actionsNamed("start_server") {
		for _, other := range t.actionsNamed("attach_to_network", "apply_firewall", "attach_volume") {
			if other.origin.Began.Equal(start.origin.Began) && other.Finished != nil && start.Finished != nil {
				isLater := other.Finished.After(*start.Finished)
				seen.witness(isLater, "%s %s", other.Command, choose(isLater, "later", "not later"))
			}
		}
	}
}

func offWhileStarting(t timeline, seen *evidence) {
	for _, start := range t.actionsNamed("start_server") {
		cause := choose(start.origin.Call == "POST /servers", "create", "poweron")
		for _, s := range t.readingsDuring(start) {
			seen.witness(s.Status == "off", "%s after %s", s.Status, cause)
		}
	}
}

func unlockedDuringAction(t timeline, seen *evidence) {
	for _, a := range t.actions {
		for _, s := range t.readingsDuring(a) {
			seen.witness(!s.Locked, "%s during %s", choose(s.Locked, "locked", "unlocked"), a.Command)
		}
	}
}

func repeatedAttachment(t timeline, seen *evidence) {
	for _, e := range t.calls(probeClient, "POST /servers/*/actions/attach_to_network") {
		expectAnswer(seen, e, "server_already_attached", "locked", "conflict")
	}
}

func migratingWhileResized(t timeline, seen *evidence) {
	for _, a := range t.actionsNamed("change_server_type") {
		for _, s := range t.readingsDuring(a) {
			// The server is started again before the action ends.
			if s.Status == "starting" || s.Status == "running" {
				seen.witness(false, "%s", s.Status)
			} else {
				seen.expect(s.Status == "migrating" || s.Status == "off", "%s", s.Status)
			}
		}
		if a.Finished != nil {
			seen.witness(false, "took %s", a.Finished.Sub(a.Started).Round(time.Second))
		}
	}
}

func repeatedResize(t timeline, seen *evidence) {
	for i, e := range t.calls(probeClient, "POST /servers/*/actions/change_type") {
		if i > 0 {
			expectAnswer(seen, e, "server_not_stopped", "locked", "conflict")
		}
	}
}

func deletedAtOnce(t timeline, seen *evidence) {
	for _, deletion := range t.actionsNamed("delete_server") {
		id := resourceOf(deletion.Action, "server")
		for _, e := range t.calls("*", fmt.Sprint("GET /servers/", id)) {
			if e.Began.After(deletion.origin.Ended) && e.answer() == "not_found" {
				seen.expect(true, "not found")
			}
		}
		for _, s := range t.readings[id] {
			if s.began.After(deletion.origin.Ended) {
				seen.expect(false, "still shown as %s", s.Status)
			}
		}
	}
}

func freedAfterDeletion(t timeline, seen *evidence) {
	deletions := t.calls(probeClient, "DELETE /servers/*")
	if len(deletions) == 0 {
		return
	}
	for _, kind := range []string{"firewall", "volume", "network"} {
		for _, e := range t.calls(probeClient, "DELETE /"+kind+"s/*") {
			waited := e.Began.Sub(deletions[0].Ended).Round(time.Second)
			if e.answer() == "accepted" || waited > releaseLimit {
				seen.expect(waited <= releaseLimit, "%s %s after %s", kind, e.answer(), waited.Truncate(5*time.Second))
			} else {
				seen.witness(false, "%s %s", kind, e.answer())
			}
		}
	}
}

func removalFromDeletedServer(t timeline, seen *evidence) {
	for _, e := range t.calls(probeClient, "POST /firewalls/*/actions/remove_from_resources") {
		expectAnswer(seen, e, "firewall_resource_not_found")
	}
}
