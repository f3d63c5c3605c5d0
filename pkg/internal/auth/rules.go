package auth

import "net/http"

// Rule says who may do something, and how the others are refused. The statuses and reasons are Pulsar's.
type Rule interface {
	demands() []demand
}

// circle is who is let through. A super user is in each, and a tenant's admins in those from tenantAdmins on.
type circle int

const (
	superUsers circle = iota
	everyone
	anyRole
	tenantAdmins
	producers
	consumers
	producersAndConsumers
	functionManagers
)

type demand struct {
	circle circle
	// onNamespace leaves out the grants on the topic.
	onNamespace bool
	status      int
	// reason may hold the placeholders of Resource.fill.
	reason string
	// hidesTenant gives that reason for a missing tenant, too.
	hidesTenant bool
}

func (d demand) demands() []demand { return []demand{d} }

// Level is a rule that depends on no operation.
type Level int

// The levels. A server asks for no credentials where the rule is Public.
const (
	SuperUser Level = iota
	TenantAdmin
	Authenticated
	Public
)

func (l Level) demands() []demand {
	switch l {
	case Public:
		return demand{circle: everyone}.demands()
	case Authenticated:
		return demand{
			circle: anyRole,
			status: http.StatusUnauthorized,
			reason: "Need to authenticate to perform the request",
		}.demands()
	case TenantAdmin:
		return demand{
			circle: tenantAdmins,
			status: http.StatusUnauthorized,
			reason: "Don't have permission to administrate resources on this tenant",
		}.demands()
	default:
		return demand{status: http.StatusUnauthorized, reason: "This operation requires super-user access"}.demands()
	}
}

// All is several rules, of which the first to fail gives the reason.
type All []Rule

func (all All) demands() (list []demand) {
	for _, rule := range all {
		list = append(list, rule.demands()...)
	}
	return list
}

// TopicOperation is a rule about a topic, and about the subscription if one is named.
type TopicOperation string

// Those for producers and consumers alike, for producers, for consumers, and for a tenant's admins.
const (
	Lookup      TopicOperation = "LOOKUP"
	GetStats    TopicOperation = "GET_STATS"
	GetMetadata TopicOperation = "GET_METADATA"

	Produce TopicOperation = "PRODUCE"
	// Publish is Produce over REST, where Pulsar words the refusal otherwise.
	Publish TopicOperation = "PUBLISH"

	Consume          TopicOperation = "CONSUME"
	Subscribe        TopicOperation = "SUBSCRIBE"
	Unsubscribe      TopicOperation = "UNSUBSCRIBE"
	GetSubscriptions TopicOperation = "GET_SUBSCRIPTIONS"
	Skip             TopicOperation = "SKIP"
	ExpireMessages   TopicOperation = "EXPIRE_MESSAGES"
	PeekMessages     TopicOperation = "PEEK_MESSAGES"
	ResetCursor      TopicOperation = "RESET_CURSOR"
	GetBacklogSize   TopicOperation = "GET_BACKLOG_SIZE"
	GetReplicated    TopicOperation = "GET_REPLICATED_SUBSCRIPTION_STATUS"
	SetReplicated    TopicOperation = "SET_REPLICATED_SUBSCRIPTION_STATUS"

	Terminate      TopicOperation = "TERMINATE"
	Compact        TopicOperation = "COMPACT"
	Offload        TopicOperation = "OFFLOAD"
	Unload         TopicOperation = "UNLOAD"
	Trim           TopicOperation = "TRIM_TOPIC"
	UpdateMetadata TopicOperation = "UPDATE_METADATA"
	DeleteMetadata TopicOperation = "DELETE_METADATA"
)

func (op TopicOperation) demands() []demand {
	d := demand{
		circle: tenantAdmins, status: http.StatusUnauthorized,
		reason: "Unauthorized to validateTopicOperation for operation [" + string(op) + "] on topic [{topic}]",
	}
	switch op {
	case Lookup, GetStats, GetMetadata:
		d.circle = producersAndConsumers
	case Produce:
		d.circle = producers
	case Publish:
		d.circle = producers
		d.reason = "Unauthorized to produce to topic {topic}"
	case Consume,
		Subscribe,
		Unsubscribe,
		GetSubscriptions,
		Skip,
		ExpireMessages,
		PeekMessages,
		ResetCursor,
		GetBacklogSize,
		GetReplicated,
		SetReplicated:
		d.circle = consumers
	}
	return d.demands()
}

// NamespaceOperation is a rule about a namespace. A grant on one of its topics does not count.
type NamespaceOperation string

// Those for producers and consumers alike, for consumers, and for a tenant's admins.
const (
	GetTopics NamespaceOperation = "GET_TOPICS"
	GetBundle NamespaceOperation = "GET_BUNDLE"

	ClearBacklog   NamespaceOperation = "CLEAR_BACKLOG"
	UnsubscribeAll NamespaceOperation = "UNSUBSCRIBE"

	CreateTopic      NamespaceOperation = "CREATE_TOPIC"
	DeleteTopic      NamespaceOperation = "DELETE_TOPIC"
	GetPermission    NamespaceOperation = "GET_PERMISSION"
	GrantPermission  NamespaceOperation = "GRANT_PERMISSION"
	RevokePermission NamespaceOperation = "REVOKE_PERMISSION"
)

func (op NamespaceOperation) demands() []demand {
	d := demand{
		circle:      tenantAdmins,
		onNamespace: true,
		status:      http.StatusForbidden,
		reason: "Unauthorized to validateNamespaceOperation for operation [" + string(
			op,
		) + "] on namespace [{namespace}]",
	}
	switch op {
	case GetTopics, GetBundle:
		d.circle = producersAndConsumers
	case ClearBacklog, UnsubscribeAll:
		d.circle = consumers
	}
	return d.demands()
}

// The rules below differ only in their reasons, so each is Pulsar's word for the policy or the operation.

// Policy lets a tenant's admins read and change a policy of a namespace, or of a topic if the resource has one.
type Policy string

func (p Policy) demands() []demand {
	return demand{
		circle: tenantAdmins,
		status: http.StatusForbidden,
		reason: "Unauthorized to validate{Holder}PolicyOperation " +
			"for operation [{access}] on {holder} on policy [" + string(p) + "]",
	}.demands()
}

const asked = " for originalPrincipal [null] and clientAppId [{role}] about operation ["

// WithinTenant lets a tenant's admins list, create and delete its namespaces.
type WithinTenant string

func (op WithinTenant) demands() []demand {
	return demand{circle: tenantAdmins, status: http.StatusUnauthorized,
		reason: "Unauthorized to validateTenantOperation" + asked + string(op) + "] on tenant [{tenant}]"}.demands()
}

// OnTenant lets a tenant's admins at the tenant itself.
type OnTenant string

func (op OnTenant) demands() []demand {
	return demand{circle: tenantAdmins, hidesTenant: true, status: http.StatusUnauthorized,
		reason: "Unauthorized to validateBothTenantOperationAndSuperUser" + asked + string(op) + "] "}.demands()
}

// OnBroker is for super users.
type OnBroker string

func (op OnBroker) demands() []demand {
	return demand{
		status: http.StatusUnauthorized,
		reason: "Unauthorized to validateBothSuperuserAndBrokerOperation" + asked + string(
			op,
		) + "] on broker [{broker}]",
	}.demands()
}

// OnCluster is for super users.
type OnCluster string

func (op OnCluster) demands() []demand {
	return demand{
		status: http.StatusUnauthorized,
		reason: "Unauthorized to validateBothSuperuserAndClusterOperation" + asked + string(
			op,
		) + "] on cluster [{cluster}]",
	}.demands()
}

// ClusterPolicy is for super users. Pulsar's reason does not name the policy.
func ClusterPolicy() Rule {
	return demand{
		status: http.StatusUnauthorized,
		reason: "Unauthorized to validateBothSuperuserAndClusterPolicyOperation" + asked + "{access}] on cluster [{cluster}]",
	}
}
