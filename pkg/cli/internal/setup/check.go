package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// check notes the new values that the broker would refuse. have is nil for a new resource.
func (p *planner) check(ctx context.Context, final, have, parent *resource, changed []*attribute) error {
	refuse := func(label string, err error) {
		if err != nil {
			p.add(final.line(label), "%s: %s: %v", final, label, err)
		}
	}
	for _, a := range changed {
		value := final.values[a.label()]
		switch {
		case a.policy != nil:
			refuse(a.label(), p.checkPolicy(a, final, parent))
		case a.key == partitions && strings.Contains(final.topic.Local, names.PartitionSuffix):
			refuse(a.label(), errors.New("the name of a partitioned topic cannot have "+names.PartitionSuffix+" in it"))
		case a.key == partitions:
			refuse(a.label(), policy.CheckPartitions(int32(value.Int()), p.settings))
		case namesClusters(a):
			refuse(a.label(), p.checkClusters(final, value.Texts()))
		case a.key == policy.ResourceGroup.Name:
			group := id{kind: ResourceGroup, name: value.Text}
			if found, err := p.lookUp(ctx, group); err != nil {
				return err
			} else if found == nil {
				refuse(a.label(), fmt.Errorf("the %s is neither in the file nor on the broker", group))
			}
		}
	}
	if have == nil {
		return nil
	}
	refuse(partitions, checkGrowth(have.values[partitions].Int(), final.values[partitions].Int()))
	if label := policyLabel(policy.AllowedClusters); len(have.values[label].Items) > 0 &&
		len(final.values[label].Items) == 0 {
		refuse(label, errors.New("once a namespace has them, they can be changed but not removed"))
	}
	return nil
}

// checkOverruling refuses the one value that would be accepted and then never be seen: a broker shows a topic's false
// as no value.
func (p *planner) checkOverruling(want, namespace *resource) {
	if label := policyLabel(policy.SchemaValidation); want.values[label].Text == "false" &&
		namespace.values[label].Text == "true" {
		p.add(want.line(label), "%s: %s: false means no value, so it cannot overrule the namespace's true", want, label)
	}
}

func namesClusters(a *attribute) bool {
	return a.key == policy.AllowedClusters.Name || a.key == policy.ReplicationClusters.Name
}

func checkGrowth(have, want int64) error {
	switch {
	case have == 0 && want > 0:
		return errors.New("the topic exists without partitions, and cannot get any")
	case want < have:
		return fmt.Errorf("the topic has %d, and cannot have fewer", have)
	}
	return nil
}

func (p *planner) checkPolicy(a *attribute, final, parent *resource) error {
	if a.policy == policy.EntryFilters && p.mayHavePlugins {
		return nil
	}
	value := final.values[a.label()]
	change := policy.Change{OnTopic: final.kind == Topic}
	if change.OnTopic {
		change.Layers = p.attributes.layersOf(p.settings, parent, final)
	} else {
		change.Layers = p.attributes.layersOf(p.settings, final, nil)
	}
	if a.part != "" {
		value = output.Value{Kind: output.Object}.With(a.part, value)
	}
	_, err := a.policy.Accept([]byte(value.Compact()), change)
	if err == nil && a.policy == policy.Offload {
		return checkOffload(a, final.kind, value)
	}
	return err
}

func (p *planner) checkClusters(final *resource, clusters []string) error {
	if len(clusters) == 0 {
		return errors.New("it needs at least one cluster")
	}
	var allowed []string
	if tenant := p.final[tenantID(final.namespace.Tenant)]; tenant != nil {
		allowed = tenant.values[allowedClusters].Texts()
	}
	for _, cluster := range clusters {
		switch {
		case p.clusters != nil && !slices.Contains(p.clusters, cluster):
			return fmt.Errorf("the broker knows no cluster %q, only %v", cluster, p.clusters)
		case len(allowed) > 0 && !slices.Contains(allowed, cluster):
			return fmt.Errorf("the cluster %q is not among the %s of the tenant", cluster, allowedClusters)
		}
	}
	own := final.values[policyLabel(policy.AllowedClusters)].Texts()
	for _, cluster := range final.values[policyLabel(policy.ReplicationClusters)].Texts() {
		if len(own) > 0 && !slices.Contains(own, cluster) {
			return fmt.Errorf("the replication cluster %q is not among the %s of the namespace",
				cluster, allowedClusters)
		}
	}
	return nil
}
