package manifests

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// objectHeader has the fields that are read from every document. Labels and annotations are decoded only to check that
// their values are strings.
type objectHeader struct {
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

// Objects validates the document and returns its object or, if it is a list, all of that list's objects.
// A namespaced object that names no namespace gets the default one.
func (d Document) Objects(defaultNamespace string) ([]Object, error) {
	var header objectHeader
	if err := json.Unmarshal(d.JSON, &header); err != nil {
		return nil, explainDecodeError(err)
	}
	groupVersion, err := header.groupVersion()
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(header.Kind, "List") && header.Items != nil {
		return d.listItems(header, defaultNamespace)
	}
	if hasEncryptedValue(d.JSON) {
		return nil, errors.New("this has values that are encrypted with sops, but its file lacks the sops section that " +
			"decrypts them; name the file as sops has written it")
	}
	if err := validateReplaceAnnotation(header.Metadata.Annotations); err != nil {
		return nil, err
	}
	if err := header.validateKindAndName(); err != nil {
		return nil, err
	}

	kind := groupVersion.WithKind(header.Kind).GroupKind().String()
	object := Object{Ref: Ref{Kind: kind, Name: header.Metadata.Name}, JSON: d.JSON}
	if !isClusterScoped(kind) {
		object.Namespace = cmp.Or(header.Metadata.Namespace, defaultNamespace)
	}
	switch kind {
	case KindSecret:
		object.JSON, err = mergeStringData(d.JSON)
	case KindCRD:
		object.DefinedKind, err = definedKind(d.JSON)
	}
	return []Object{object}, err
}

// Title returns the kind and the name that the document gives, even if it is not valid.
func (d Document) Title() string {
	var header objectHeader
	_ = json.Unmarshal(d.JSON, &header) // A field of the wrong type does not keep the others from being read.
	return header.Kind + " " + header.Metadata.Name
}

// groupVersion parses apiVersion. It fails for a document that is not meant to be sent to the API as it is.
func (h objectHeader) groupVersion() (schema.GroupVersion, error) {
	parsed, err := schema.ParseGroupVersion(h.APIVersion)
	switch {
	case h.Sops != nil:
		return parsed, errors.New("this is encrypted with sops, but not as a file that sops can decrypt; " +
			"give it a file of its own, and encrypt that")
	case parsed.Group == "kustomize.config.k8s.io":
		return parsed, errors.New("this is for kustomize build, and is no object; " +
			"call the file kustomization.yaml, and name its folder")
	case h.APIVersion == "" || h.Kind == "":
		return parsed, errors.New("this is not a Kubernetes object, as it lacks apiVersion or kind; " +
			"add them, or keep the file out of kubernetes.manifests")
	case err != nil || parsed.Version == "":
		return parsed, fmt.Errorf("%q is not a valid apiVersion; write it like v1 or apps/v1", h.APIVersion)
	}
	return parsed, nil
}

// hasEncryptedValue passes over a whole sops file that is the text of a value, as in a ConfigMap.
func hasEncryptedValue(compact json.RawMessage) bool {
	return slices.ContainsFunc([]string{":", ",", "["}, func(before string) bool {
		return bytes.Contains(compact, []byte(before+`"ENC[AES256_GCM,data:`))
	})
}

func (h objectHeader) validateKindAndName() error {
	isCapitalized := 'A' <= h.Kind[0] && h.Kind[0] <= 'Z'
	if !isCapitalized || strings.ContainsAny(h.Kind, "./ ") {
		return fmt.Errorf("%q is not a valid kind; write it like ConfigMap", h.Kind)
	}

	name := h.Metadata.Name
	if name == "" {
		return fmt.Errorf("this %s has no metadata.name; give it one, as generateName would create another on every apply",
			h.Kind)
	}
	// The name and the namespace become segments of a URL's path.
	isOnlyDots := strings.Trim(name, ".") == ""
	if isOnlyDots || strings.ContainsAny(name+h.Metadata.Namespace, "/%\n") {
		return fmt.Errorf("the name or namespace of %s %q cannot be one in Kubernetes; use no / or %%", h.Kind, name)
	}
	return nil
}

func (d Document) listItems(list objectHeader, defaultNamespace string) ([]Object, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(list.Items, &items); err != nil {
		return nil, errors.New("items must be a list of objects")
	}

	var objects []Object
	for i, item := range items {
		itemObjects, err := Document{At: d.At, JSON: withItemKind(item, list)}.Objects(defaultNamespace)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, itemObjects...)
	}
	return objects, nil
}

// withItemKind completes an item of a list such as a ConfigMapList, to which the API gives no kind of its own.
func withItemKind(item json.RawMessage, list objectHeader) json.RawMessage {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(item, &fields)
	if err != nil || fields == nil || fields["kind"] != nil || fields["apiVersion"] != nil {
		return item
	}
	// Strings, and JSON that has been parsed, always encode.
	fields["kind"], _ = json.Marshal(strings.TrimSuffix(list.Kind, "List"))
	fields["apiVersion"], _ = json.Marshal(list.APIVersion)
	completed, _ := json.Marshal(fields)
	return completed
}

// explainDecodeError rewords an error of encoding/json without quoting the value, which may be a secret.
func explainDecodeError(err error) error {
	typeErr, isTypeErr := errors.AsType[*json.UnmarshalTypeError](err)
	if !isTypeErr {
		// The JSON itself is valid, so the only other error is bad base64 in a Secret.
		return errors.New("the values in data must be base64; write plain text in stringData")
	}
	if typeErr.Field == "" {
		return errors.New("this is not a Kubernetes object, as it is not a map; put --- between objects")
	}
	jsonType, _, _ := strings.Cut(typeErr.Value, " ")
	return fmt.Errorf("%s has a value of the wrong type (%s); if it is meant as text, put it in quotes",
		typeErr.Field, jsonType)
}

// definedKind returns the KIND.GROUP that a CustomResourceDefinition adds.
func definedKind(encoded json.RawMessage) (string, error) {
	var crd struct {
		Spec struct {
			Group string
			Names struct{ Kind string }
		}
	}
	err := json.Unmarshal(encoded, &crd)
	if err != nil || crd.Spec.Group == "" || crd.Spec.Names.Kind == "" {
		return "", errors.New("a CustomResourceDefinition needs spec.group and spec.names.kind")
	}
	return crd.Spec.Names.Kind + "." + crd.Spec.Group, nil
}
