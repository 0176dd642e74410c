package livetest

import (
	"slices"
	"strings"
)

type assumption struct {
	text  string
	judge func(timeline, *evidence)
}

// assumptions lists what a transcript can settle. The page on testing has the same sentences.
func assumptions() []assumption {
	return []assumption{
		{"The reply to a create lists an action for the start and for each attachment.", createListsItsActions},
		{"A server's own list of actions has all those of its create.", serverListsItsActions},
		{"An action can be read by its ID until it has been seen to end.", actionsStayReadable},
		{"A server with no interface can be created, if it is not to start.", createdWithoutInterface},
		{"A server shows a network or an applied firewall only once the action has ended.", attachmentShowsNoSooner},
		{"Once an action has succeeded, the server shows its effect.", successShowsAtOnce},
		{"An attachment can end after the start.", attachmentEndsAfterStart},
		{"A server can show as off while its start is running.", offWhileStarting},
		{"A server can show as unlocked while an action runs on it.", unlockedDuringAction},
		{"A repeated attachment is refused as already done, or as locked.", repeatedAttachment},
		{"A server shows as migrating, or as off, while it is resized.", migratingWhileResized},
		{"A repeated resize is refused as not stopped, or as locked.", repeatedResize},
		{"A deleted server is gone at once.", deletedAtOnce},
		{"A deleted server frees its firewall, volume and network within 90 seconds.", freedAfterDeletion},
		{"A firewall cannot be removed from a deleted server, which is not found.", removalFromDeletedServer},
		{"A new target is not healthy before it has been checked.", newTargetIsNotHealthy},
		{"A target that works is healthy within 30 seconds.", targetBecomesHealthy},
		{"A repeated change to a load balancer is refused as already done.", repeatedBalancerChange},
		{"A zone takes records although nothing is delegated to it.", zoneTakesRecords},
		{"Hetzner accepts the form of every request that Slipway sends.", requestsAreValid},
		checked(BalancerForwards),
		checked(ConnectionStays),
		checked(CloudInitRuns),
		checked(ImageHasPrograms),
		checked(GzipIsDecoded),
		checked(AddressIsLeased),
		checked(InternetIsReached),
		checked(FloatingIPAnswers),
		checked(UbuntuHasNetworkd),
		checked(FloatingIPStays),
		checked(RouteStays),
	}
}

func zoneTakesRecords(t timeline, seen *evidence) {
	for _, e := range t.calls(slipwayClient, "POST /zones/*/rrsets") {
		seen.witness(e.answer() == "accepted", "%s", e.answer())
	}
	for _, a := range t.actions {
		if resourceOf(a.Action, "zone") != 0 && a.Error != nil {
			seen.expect(false, "%s failed with %s", a.Command, a.Error.Code)
		}
	}
}

// requestsAreValid also lists the other refusals, and the failed actions, since they show what is worth a retry.
func requestsAreValid(t timeline, seen *evidence) {
	for _, e := range t.exchanges {
		if e.Client != slipwayClient {
			continue
		}
		answer := e.answer()
		if answer == "accepted" {
			seen.expect(true, "accepted")
			continue
		}
		isInvalid := slices.Contains([]string{"invalid_input", "json_error", "deprecated_api_endpoint"}, answer)
		seen.expect(!isInvalid, "%s to %s", answer, withoutIDs(e.Call))
	}
	for _, a := range t.actions {
		if a.Error != nil {
			seen.witness(false, "%s failed with %s: %s", a.Command, a.Error.Code, a.Error.Message)
		}
	}
}

func expectAnswer(seen *evidence, e exchange, expected ...string) {
	seen.expect(slices.Contains(expected, e.answer()), "%s", e.answer())
}

func withoutIDs(call string) string {
	parts := strings.Split(call, "/")
	for i, part := range parts {
		if strings.Trim(part, "0123456789") == "" {
			parts[i] = "ID"
		}
	}
	return strings.Join(parts, "/")
}

func choose(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}
