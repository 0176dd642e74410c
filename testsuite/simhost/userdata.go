package simhost

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"go.yaml.in/yaml/v4"
)

// cloudConfig is the part of cloud-init's format that the simulated machine supports.
type cloudConfig struct {
	HostKeys struct {
		Private string `yaml:"ed25519_private"`
	} `yaml:"ssh_keys"`
	Users []struct {
		Name string   `yaml:"name"`
		Keys []string `yaml:"ssh_authorized_keys"`
	} `yaml:"users"`
	Files []struct {
		Path    string `yaml:"path"`
		Content string `yaml:"content"`
	} `yaml:"write_files"`
}

// readUserData parses a cloud-config, or merges the cloud-config parts of a MIME message. Lists are concatenated.
// For any other key, the first value wins.
func readUserData(data string) (config cloudConfig, err error) {
	if strings.HasPrefix(data, "#cloud-config\n") {
		err = yaml.Unmarshal([]byte(data), &config)
		return config, err
	}
	if !strings.HasPrefix(data, "Content-Type: multipart/") {
		return config, nil
	}
	message, err := mail.ReadMessage(strings.NewReader(data))
	if err != nil {
		return config, err
	}
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	for parts := multipart.NewReader(message.Body, params["boundary"]); err == nil; {
		var next cloudConfig
		next, err = readPart(parts)
		config.HostKeys.Private = cmp.Or(config.HostKeys.Private, next.HostKeys.Private)
		config.Users = append(config.Users, next.Users...)
		config.Files = append(config.Files, next.Files...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return config, err
}

func readPart(parts *multipart.Reader) (config cloudConfig, err error) {
	part, err := parts.NextPart()
	if err != nil || !strings.HasPrefix(part.Header.Get("Content-Type"), "text/cloud-config") {
		return config, err
	}
	var body io.Reader = part
	if part.Header.Get("Content-Transfer-Encoding") == "base64" {
		body = base64.NewDecoder(base64.StdEncoding, part)
	}
	document, err := io.ReadAll(body)
	if err == nil {
		err = yaml.Unmarshal(document, &config)
	}
	return config, err
}
