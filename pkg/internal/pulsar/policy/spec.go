package policy

import (
	"cmp"
	"net/http"
)

// This file has what a declaration says of a policy's routes, verbs and flags.

// Spec is the part of a declaration that does not depend on the value's type.
type Spec struct {
	// Name is the key under which the value is stored, and its key in a set-up file, so it never changes.
	Name string
	// About completes "Show ..." and "Set ..." in the help.
	About string
	// RecordedOnly marks a policy that means something only on a cluster.
	RecordedOnly bool
	// Access is who may read and change it over REST. Without one, its routes refuse everyone.
	Access Rule
	// HindersCopying marks a policy that would slow a migration, refuse it, or drop what it has brought before the
	// cursors are in place. The target gets it last.
	HindersCopying bool
	// Timed marks a policy that decides when maintenance has work to do on a topic that nobody uses.
	Timed bool

	// Field is its name in a namespace's document, and Unset the JSON that stands there while it has no value.
	// Setting a policy to that is removing it, except on a topic that has no other way to overrule its namespace.
	Field, Unset string
	// PerCluster wraps the value, in that document, in an object keyed by the broker's cluster.
	PerCluster bool

	Namespace, Topic Level
	// Inputs are the flags of the set- verb. A policy that has verbs but no inputs is set to true.
	Inputs []Input
	// InFile takes their place in a set-up file, where that can be plainer than the flags are.
	InFile []Input
}

// Rule is Pulsar's name for a group of policies that a tenant's admins may manage, or one of the constants.
type Rule string

// The policies that are in no such group.
const (
	SuperUser   Rule = "super user"
	TenantAdmin Rule = "tenant admin"
)

// Level is how a policy appears on namespaces or on topics. Pulsar's names are irregular, so they are spelled out.
type Level struct {
	// Noun follows get-, set- and remove-. Without one the policy has no regular verbs at this level.
	Noun string
	// Path follows the namespace or topic in the URL. Without one the policy has no regular routes at this level.
	Path string
	// Method sets the value. It is POST if empty.
	Method string
	// Flag names the first input, where the levels differ.
	Flag string
	// Negative is the reason for which a number below zero is refused.
	Negative string
	// Unset is the JSON that GET answers while there is no value.
	Unset string
	// NoContent makes that answer a 204: always, or with Unset only on a topic that has never had a policy.
	NoContent bool
	// UnsetIsApplied makes GET answer the inherited value while there is none.
	UnsetIsApplied bool
	// SuperUserSets keeps everyone else from changing the value at this level.
	SuperUserSets bool
	// Permanent is true if the value can be changed but not removed.
	Permanent bool
	// Applied holds the spellings of the flag that asks for the inherited value, if that can be asked for.
	Applied string
	// Query is the parameter that carries the value, where the body does not.
	Query string
	// NoneRefused is the reason for which a document that is null or missing is refused, and does not remove the value.
	NoneRefused string
	// Since50 is true if Pulsar 4.0 lacks the routes. Set-up files leave such a level out, so that they fit both.
	Since50 bool
	// RemovedBySet is true if Pulsar removes the value by setting none, and has no DELETE.
	RemovedBySet bool
	// Missing and MissingOnGet are the reasons, where they are not the usual one, for a missing namespace.
	Missing, MissingOnGet string
	// OlderNouns and OlderFlag take the place of Noun and Flag in the verbs under "topics",
	// which has only the older policies.
	OlderNouns []string
	OlderFlag  string
}

// The spellings of Level.Applied.
const (
	AppliedFlag      = "--applied,-ap"
	shortAppliedFlag = "--applied,-a"
)

// NoPolicies is a reason for Level.Missing.
const NoPolicies = "Namespace policies does not exist"

// SetMethod is the HTTP method that sets the value.
func (l Level) SetMethod() string { return cmp.Or(l.Method, http.MethodPost) }

// Input is one flag of a set- verb.
type Input struct {
	// Flag holds its spellings, with commas between them.
	Flag string
	Kind Kind
	// Field is the member of the JSON object that it fills. Without one, it is the whole value.
	Field string
	// Key is its name in a set-up file, where a policy has several inputs. It never changes.
	Key string
	// Default is as a user would type it. An input without one is required, unless it is Optional or a Switch.
	Default  string
	Optional bool
	Help     string
	// Least is the smallest number that is sent, if there is one.
	Least *int
	// Words are the values of a Word or of WordList.
	Words []string
}

// Kind is how an input is typed on the command line and sent.
type Kind int

// The kinds of input.
const (
	Int32 Kind = iota
	Int64
	Float
	Text
	Word
	WordList
	Switch
	// Toggle is a pair of switches, "on|off" in Flag, of which exactly one must be given.
	Toggle
	Bytes
	// SmallSize is a number of bytes that fits an int32.
	SmallSize
	Megabytes
	Millis
	Seconds
	Minutes
)
