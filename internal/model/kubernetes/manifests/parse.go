package manifests

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/document"
)

// Document is one of those in a file, as JSON.
type Document struct {
	At   document.Position
	JSON json.RawMessage
}

// ParseDocuments reads YAML or JSON in any encoding, and skips empty documents. Scalars mean what they do to kubectl and Helm, so 0644 is octal.
func ParseDocuments(file string, data []byte, problems *document.Problems) (documents []Document) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(document.ToUTF8(data)))
	if !utf8.ValidString(text) {
		problems.Add(document.Position{File: file}, "is not text; save the file as UTF-8")
		return nil
	}
	documents = jsonStream(file, text)
	if documents != nil {
		return documents
	}
	line := 1
	for _, part := range regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:[ \t]|$)`).Split(text, -1) {
		convert := yaml.YAMLToJSONStrict
		// The strict reader takes a key that overrides a merged one for a duplicate.
		if strings.Contains(part, "<<:") {
			convert = yaml.YAMLToJSON
		}
		encoded, err := convert([]byte(part))
		if err != nil {
			reportSyntax(document.Position{File: file, Line: line, Column: 1}, err, problems)
		} else if string(encoded) != "null" {
			documents = append(documents, Document{At: document.Position{File: file, Line: line + leadingLines(part), Column: 1}, JSON: encoded})
		}
		line += strings.Count(part, "\n")
	}
	return documents
}

// jsonStream returns nil unless the text is JSON values one after another, of which a YAML parser would see only the first.
func jsonStream(file, text string) (documents []Document) {
	decoder, line, counted := json.NewDecoder(strings.NewReader(text)), 1, 0
	for strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		var value json.RawMessage
		var compact bytes.Buffer
		if decoder.Decode(&value) != nil || value[0] != '{' || json.Compact(&compact, value) != nil {
			return nil
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		documents = append(documents, Document{At: document.Position{File: file, Line: line, Column: 1}, JSON: compact.Bytes()})
	}
	return documents
}

func leadingLines(part string) (count int) {
	for line := range strings.Lines(part) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			break
		}
		count++
	}
	return count
}

func reportSyntax(start document.Position, err error, problems *document.Problems) {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	found := regexp.MustCompile(`line (\d+): (.*)`).FindStringSubmatch(message)
	if found != nil {
		within, _ := strconv.Atoi(found[1])
		start.Line, message = start.Line+within-1, found[2]
	}
	problems.Add(start, "invalid YAML: %s", message)
}

// fields is a JSON map whose values stay as they were written.
type fields map[string]json.RawMessage

type head struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
	Sops  json.RawMessage `json:"sops"`
}

// Objects returns the document's object, or those of its list. One that names no namespace gets this one.
func (d Document) Objects(namespace string) ([]Object, error) {
	var h head
	if err := json.Unmarshal(d.JSON, &h); err != nil {
		return nil, misshapen(err)
	}
	version, err := schema.ParseGroupVersion(h.APIVersion)
	switch {
	case h.Sops != nil:
		return nil, errors.New("this is encrypted with sops, and would be applied as it is; decrypt it into a file first")
	case version.Group == "kustomize.config.k8s.io":
		return nil, errors.New("this is for Kustomize, which Slipway does not run; name a file with the output of kustomize build")
	case h.APIVersion == "" || h.Kind == "":
		return nil, errors.New("this is no Kubernetes object, as it lacks apiVersion or kind; add them, or keep the file out of kubernetes.manifests")
	case err != nil || version.Version == "":
		return nil, fmt.Errorf("%q is no apiVersion; write it like v1 or apps/v1", h.APIVersion)
	case strings.HasSuffix(h.Kind, "List") && h.Items != nil:
		return d.list(h.Items, namespace)
	case h.Kind[0] < 'A' || h.Kind[0] > 'Z' || strings.ContainsAny(h.Kind, "./ "):
		return nil, fmt.Errorf("%q is no kind; write it like ConfigMap", h.Kind)
	case h.Metadata.Name == "":
		return nil, fmt.Errorf("this %s has no metadata.name; give it one, as generateName would make another on every apply", h.Kind)
	case strings.ContainsAny(h.Metadata.Name+h.Metadata.Namespace, "/%\n") || strings.Trim(h.Metadata.Name, ".") == "":
		return nil, fmt.Errorf("the name or namespace of %s %q cannot be one in Kubernetes; use no / or %%", h.Kind, h.Metadata.Name)
	}
	object := Object{Ref: Ref{Kind: version.WithKind(h.Kind).GroupKind().String(), Name: h.Metadata.Name}, JSON: d.JSON}
	if !isClusterWide(object.Kind) {
		object.Namespace = cmp.Or(h.Metadata.Namespace, namespace)
	}
	switch object.Kind {
	case KindSecret:
		object.JSON, err = foldStringData(d.JSON)
	case KindCRD:
		object.DefinedKind, err = definedKind(d.JSON)
	}
	return []Object{object}, err
}

func (d Document) list(encoded json.RawMessage, namespace string) (objects []Object, err error) {
	var items []json.RawMessage
	if json.Unmarshal(encoded, &items) != nil {
		return nil, errors.New("items must be a list of objects")
	}
	for i, item := range items {
		some, err := Document{At: d.At, JSON: item}.Objects(namespace)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, some...)
	}
	return objects, nil
}

func misshapen(err error) error {
	wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !isWrong:
		return errors.New("the values in data must be base64; write plain text in stringData")
	case wrong.Field == "":
		return errors.New("this is no Kubernetes object, as it is not a map; put --- between objects")
	}
	kind, _, _ := strings.Cut(wrong.Value, " ")
	return fmt.Errorf("%s has a value of the wrong type (%s); if it is meant as text, put it in quotes", wrong.Field, kind)
}

func definedKind(encoded json.RawMessage) (string, error) {
	var definition struct {
		Spec struct {
			Group string
			Names struct{ Kind string }
		}
	}
	if json.Unmarshal(encoded, &definition) != nil || definition.Spec.Group == "" || definition.Spec.Names.Kind == "" {
		return "", errors.New("a CustomResourceDefinition needs spec.group and spec.names.kind")
	}
	return definition.Spec.Names.Kind + "." + definition.Spec.Group, nil
}

type secretData struct {
	Data       map[string][]byte `json:"data"`
	StringData map[string]string `json:"stringData"`
}

// foldStringData moves stringData into data, since server-side apply never removes a key that came by way of stringData.
func foldStringData(encoded json.RawMessage) (json.RawMessage, error) {
	var all fields
	secret := secretData{}
	err := cmp.Or(json.Unmarshal(encoded, &all), json.Unmarshal(encoded, &secret))
	if err != nil {
		return nil, misshapen(err)
	}
	if len(secret.StringData) == 0 {
		return encoded, nil
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	delete(all, "stringData")
	all["data"], err = json.Marshal(secret.Data)
	if err != nil {
		return nil, err
	}
	return json.Marshal(all)
}

// SecretValues returns what no message about the object may hold.
func (o Object) SecretValues() (secrets []string) {
	var secret secretData
	if o.Kind == KindSecret && json.Unmarshal(o.JSON, &secret) == nil {
		for _, value := range secret.Data {
			secrets = append(secrets, string(value), base64.StdEncoding.EncodeToString(value))
		}
	}
	return secrets
}
