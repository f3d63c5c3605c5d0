package web

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func (s *Server) mountTenants() {
	on := func(route string, rule auth.OnTenant, handle handler) {
		s.mount(route, rule, handle, "/admin/v2/tenants", "/admin/properties")
	}
	on("GET", "LIST_TENANTS", func(*request) (any, error) { return s.Engine.Catalog.Tenants.List() })
	on(
		"GET /{tenant}",
		"GET_TENANT",
		func(r *request) (any, error) { return s.Engine.Catalog.Tenants.Get(r.param("tenant")) },
	)
	on("PUT /{tenant}", "CREATE_TENANT", storeTenant(s.Engine.Catalog.Tenants.Create))
	on("POST /{tenant}", "UPDATE_TENANT", storeTenant(s.Engine.Catalog.Tenants.Update))
	on(
		"DELETE /{tenant}",
		"DELETE_TENANT",
		func(r *request) (any, error) { return nil, s.Engine.DeleteTenant(r.param("tenant"), r.flag("force")) },
	)
}

func storeTenant(store func(string, api.Tenant) error) handler {
	return func(r *request) (any, error) {
		var tenant api.Tenant
		if isGiven, err := r.decodeOptional(&tenant); err != nil {
			return nil, err
		} else if !isGiven {
			return nil, api.Invalid("TenantInfo is null")
		}
		return nil, store(r.param("tenant"), tenant)
	}
}
