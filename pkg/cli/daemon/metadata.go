package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// metadata adds what the initialize commands ask for, and leaves what exists.
type metadata struct {
	admin *rest.Client
	// cluster is the one that the command names, and own is the broker's.
	cluster, own string
}

func (m metadata) clusterPath() string { return "/admin/v2/clusters/" + m.cluster }

func (m metadata) create(ctx context.Context, path string, body any) error {
	_, err := m.admin.Do(ctx, rest.Request{Method: http.MethodPut, Path: path, Body: body})
	if err != nil && api.StatusOf(err) != http.StatusConflict {
		return fmt.Errorf("create %s: %w", path, err)
	}
	return nil
}

// addTenant allows the tenant the broker's cluster, and the command's if that exists.
func (m metadata) addTenant(ctx context.Context, name string) error {
	clusters, err := rest.Get[[]string](ctx, m.admin, "/admin/v2/clusters")
	if err != nil {
		return err
	}
	clusters = slices.DeleteFunc(
		clusters,
		func(cluster string) bool { return cluster != m.own && cluster != m.cluster },
	)
	path := "/admin/v2/tenants/" + name
	tenant, err := rest.Get[api.Tenant](ctx, m.admin, path)
	if api.StatusOf(err) == http.StatusNotFound {
		return m.create(ctx, path, api.Tenant{AdminRoles: []string{}, AllowedClusters: clusters})
	}
	allowed := api.Set(slices.Concat(tenant.AllowedClusters, clusters))
	if err != nil || len(allowed) == len(tenant.AllowedClusters) {
		return err
	}
	tenant.AllowedClusters = allowed
	_, err = m.admin.Do(ctx, rest.Request{Method: http.MethodPost, Path: path, Body: tenant})
	return err
}

func (m metadata) addNamespace(ctx context.Context, ns names.Namespace, bundles int32) error {
	if err := m.addTenant(ctx, ns.Tenant); err != nil {
		return err
	}
	if bundles <= 0 {
		bundles = initialBundles
	}
	path := rest.NamespacePath(ns)
	if ns.IsV1() {
		path += "/policy"
	}
	return m.create(ctx, path, struct {
		Bundles api.Bundles `json:"bundles"`
	}{api.Bundles{NumBundles: bundles}})
}

func (m metadata) addCoordinators(ctx context.Context, count int32) error {
	if err := m.addNamespace(ctx, names.Namespace{Tenant: "pulsar", Name: "system"}, initialBundles); err != nil {
		return err
	}
	return m.create(ctx, api.CoordinatorsPath, count)
}
