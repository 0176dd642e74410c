package kubeclient

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pageSize = 500

// Scope lists the namespaces to read. An empty scope means all of them.
type Scope []string

// lister is the List method of one of client-go's typed clients.
type lister[Page any] interface {
	List(context.Context, metav1.ListOptions) (Page, error)
}

// listAll reads every page of one list. The function items returns the items of a page.
func listAll[Page metav1.ListInterface, Item any](
	ctx context.Context, client lister[Page], items func(Page) []Item,
) ([]Item, error) {
	var all []Item
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)

		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return all, nil
		}
	}
}

// listInScope is listAll for every namespace of a scope. The function clientFor returns the client of a namespace.
func listInScope[Lister lister[Page], Page metav1.ListInterface, Item any](
	ctx context.Context, scope Scope, clientFor func(namespace string) Lister, items func(Page) []Item,
) ([]Item, error) {
	if len(scope) == 0 {
		scope = Scope{metav1.NamespaceAll}
	}

	var all []Item
	for _, namespace := range scope {
		found, err := listAll(ctx, clientFor(namespace), items)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// convertAll converts each item. The results may point into the slice.
func convertAll[From, To any](items []From, convert func(*From) To) []To {
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = convert(&items[i])
	}
	return converted
}
