package helm

import (
	"context"
	"encoding/json"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/client-go/discovery"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// checkedChart is a release's chart and values, which have passed a render check and meet the chart's schemas.
type checkedChart struct {
	chart  *chart.Chart
	values jsonObject
	crds   []chart.CRD

	// capabilities and lookup show the cluster as it will be once it has the chart's CRDs.
	capabilities common.Capabilities
	lookup       lookupFunc
}

// loadCheckedChart checks a release's chart as the given revision.
func (c *Client) loadCheckedChart(ctx context.Context, wanted manifests.Release, revision int) (checkedChart, error) {
	if err := c.renderErrors[wanted.Ref]; err != nil {
		return checkedChart{}, err
	}
	values, err := mergeValues(wanted)
	if err != nil {
		return checkedChart{}, err
	}
	check, err := c.newRenderCheck(ctx, wanted, values, revision)
	if err != nil {
		return checkedChart{}, err
	}

	checked, err := check.runAndLoad(ctx, values, engine.NewLookupFunction(c.config))
	c.renderErrors[wanted.Ref] = err
	return checked, err
}

// runAndLoad runs the check a second time if the chart has new CRDs, since its templates may ask for those. They are
// known only once the chart is loaded, which the first run has shown to be safe.
func (r renderCheck) runAndLoad(ctx context.Context, values jsonObject, lookup lookupFunc) (checkedChart, error) {
	if err := r.run(ctx, lookup); err != nil {
		return checkedChart{}, err
	}
	crds, err := r.Chart.crdFiles(values)
	if err != nil {
		return checkedChart{}, err
	}

	newAPIs := slices.DeleteFunc(definedAPIs(crds), r.Capabilities.APIVersions.Has)
	lookupWithNewAPIs := func(apiVersion, kind, namespace, name string) (jsonObject, error) {
		if slices.Contains(newAPIs, apiVersion+"/"+kind) {
			return jsonObject{}, nil
		}
		return lookup(apiVersion, kind, namespace, name)
	}
	if len(newAPIs) > 0 {
		r.Capabilities.APIVersions = slices.Concat(r.Capabilities.APIVersions, newAPIs)
		if err := r.run(ctx, lookupWithNewAPIs); err != nil {
			return checkedChart{}, err
		}
	}

	loaded, err := r.Chart.load()
	if err != nil {
		return checkedChart{}, err
	}
	if err := checkInstallable(loaded); err != nil {
		return checkedChart{}, err
	}
	if err := r.Chart.checkValues(values); err != nil {
		return checkedChart{}, err
	}
	return checkedChart{
		chart:        loaded,
		values:       values,
		crds:         crds,
		capabilities: r.Capabilities,
		lookup:       lookupWithNewAPIs,
	}, nil
}

// definedAPIs returns what CRDs add to a chart's capabilities.
func definedAPIs(files []chart.CRD) []string {
	var apis []string
	for _, definition := range parseCRDs(files) {
		for _, kind := range servedKinds(definition) {
			version := kind.GroupVersion().String()
			apis = append(apis, version, version+"/"+kind.Kind)
		}
	}
	return apis
}

func (c *Client) newRenderCheck(
	ctx context.Context, wanted manifests.Release, values jsonObject, revision int,
) (renderCheck, error) {
	stored, err := c.readRelease(wanted.Ref)
	if err != nil {
		return renderCheck{}, err
	}
	source, err := fetchChart(ctx, wanted)
	if err != nil {
		return renderCheck{}, err
	}
	encodedValues, err := json.Marshal(values)
	if err != nil {
		return renderCheck{}, err
	}
	capabilities, err := c.discoverCapabilities()
	if err != nil {
		return renderCheck{}, err
	}

	isUpgrade := stored.history.isInstalled()
	return renderCheck{
		Chart:  source,
		Values: encodedValues,
		Release: common.ReleaseOptions{
			Name:      wanted.Name,
			Namespace: wanted.Namespace,
			Revision:  revision,
			IsInstall: !isUpgrade,
			IsUpgrade: isUpgrade,
		},
		Capabilities: capabilities,
		TimeLimit:    maxRenderTime,
	}, nil
}

// discoverCapabilities reads what Helm gives to templates as .Capabilities.
func (c *Client) discoverCapabilities() (common.Capabilities, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return common.Capabilities{}, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return common.Capabilities{}, err
	}
	apiVersions, err := action.GetVersionSet(client)
	if err != nil {
		return common.Capabilities{}, err
	}

	return common.Capabilities{
		HelmVersion: common.DefaultCapabilities.HelmVersion,
		KubeVersion: common.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: apiVersions,
	}, nil
}
