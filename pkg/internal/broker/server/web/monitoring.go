package web

// brokerRecord is a record of the monitoring metrics that is about the broker, and so names its cluster.
type brokerRecord struct {
	Metrics    map[string]int64  `json:"metrics"`
	Dimensions map[string]string `json:"dimensions"`
}

// monitoringMetrics has the broker's own records even while no namespace has one.
func (s *Server) monitoringMetrics(r *request) (any, error) {
	conf := s.Engine.Settings()
	about := func(metric string, figures map[string]int64) brokerRecord {
		dimensions := map[string]string{"broker": conf.AdvertisedAddress, "cluster": conf.ClusterName, "metric": metric}
		return brokerRecord{Metrics: figures, Dimensions: dimensions}
	}
	health := int64(1)
	if s.Engine.Health() != nil {
		health = 0
	}
	namespaces, err := s.namespaceMetrics(r)
	list, _ := namespaces.([]monitoringRecord)
	var all []any
	for _, record := range list {
		all = append(all, record)
	}
	clients := &s.Engine.Clients
	all = append(all, about("broker_connection", map[string]int64{
		"brk_active_connections":              clients.Accepted.Load() - clients.Closed.Load(),
		"brk_connection_closed_total_count":   clients.Closed.Load(),
		"brk_connection_create_fail_count":    clients.Refused.Load(),
		"brk_connection_create_success_count": clients.Admitted.Load(),
		"brk_connection_created_total_count":  clients.Accepted.Load(),
	}))
	return append(all, about("broker_health", map[string]int64{"brk_health": health})), err
}
