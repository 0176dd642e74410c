package hcloudsim

import "net/http"

type errorBody struct {
	Error struct {
		Code    string        `json:"code"`
		Message string        `json:"message"`
		Details *errorDetails `json:"details"`
	} `json:"error"`
}

type errorDetails struct {
	Fields []errorField `json:"fields,omitempty"`
	Limits []errorField `json:"limits,omitempty"`
}

type errorField struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func statusOf(code string) int {
	switch code {
	case "json_error":
		return http.StatusBadRequest
	case "unauthorized":
		return http.StatusUnauthorized
	case "forbidden", "maintenance", "resource_limit_exceeded":
		return http.StatusForbidden
	case "not_found", "firewall_resource_not_found":
		return http.StatusNotFound
	case "uniqueness_error", "conflict":
		return http.StatusConflict
	case "deprecated_api_endpoint":
		return http.StatusGone
	case "resource_unavailable", "source_port_already_used":
		return http.StatusPreconditionFailed
	case "locked", "protected":
		return http.StatusLocked
	case "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case "server_error":
		return http.StatusInternalServerError
	case "bad_gateway":
		return http.StatusBadGateway
	case "unavailable":
		return http.StatusServiceUnavailable
	case "timeout":
		return http.StatusGatewayTimeout
	}
	return http.StatusUnprocessableEntity
}

func refuse(code, message string) response { return refuseWith(code, message, nil) }

func refuseWith(code, message string, details *errorDetails) response {
	var body errorBody
	body.Error.Code = code
	body.Error.Message = message
	body.Error.Details = details
	return respond(statusOf(code), body)
}

func invalid(field, message string) response {
	return refuseWith("invalid_input", "invalid input in field '"+field+"'", &errorDetails{
		Fields: []errorField{{Name: field, Messages: []string{message}}},
	})
}

func notUnique(field string) response {
	return refuseWith("uniqueness_error", field+" is already used", &errorDetails{Fields: []errorField{{Name: field}}})
}

func overLimit(limit, message string) response {
	return refuseWith("resource_limit_exceeded", message, &errorDetails{Limits: []errorField{{Name: limit}}})
}

func notFound(kind string) response { return refuse("not_found", kind+" not found") }

func locked(kind string) response { return refuse("locked", "another action is running on the "+kind) }

func protected(kind string) response { return refuse("protected", kind+" is protected") }

func notStopped() response { return refuse("server_not_stopped", "the server must be powered off") }

func soldOut(serverType string) response {
	return refuse("resource_unavailable", "server type "+serverType+" is unavailable")
}
