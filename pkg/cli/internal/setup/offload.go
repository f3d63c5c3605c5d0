package setup

import (
	"math"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

const (
	offloadDriver = "managedLedgerOffloadDriver"
	offloadBytes  = "managedLedgerOffloadThresholdInBytes"
	offloadAge    = "managedLedgerOffloadThresholdInSeconds"
	offloadLag    = "managedLedgerOffloadDeletionLagInMillis"
	// secretKey is the one key of a file whose value a Change does not show.
	secretKey = "s3CredentialSecret"
)

// offloadPolicy takes the thresholds' default: Pulsar gives a namespace -1, and lets a topic inherit.
func offloadPolicy(section, threshold string) *attribute {
	const common, s3, gcs = "managedLedgerOffload", "s3ManagedLedgerOffload", "gcsManagedLedgerOffload"
	text := anyText()
	block := size(0, math.MaxInt32)
	route := "/offloadPolicies" + scopeQuery(section, "?")
	extra := mapOf(text, text)
	extra.tidy = nullIfEmpty(extra.tidy)
	return &attribute{
		section: section, key: policy.Offload.Name, policy: policy.Offload,
		get: under(route), set: sending(http.MethodPost, route), remove: calling(http.MethodDelete, route),
		form: record([]field{
			{"driver", offloadDriver, anyText(), optional},
			{
				"bucket",
				common + "Bucket",
				text,
				optional,
			},
			{"region", common + "Region", text, optional},
			{"endpoint", common + "ServiceEndpoint", text, optional},
			{
				"afterSize",
				offloadBytes,
				bytes(),
				threshold,
			},
			{"afterTime", offloadAge, duration(1, math.MaxInt64), threshold},
			{"deletionLag", offloadLag, millis(), optional},
			{
				"readPriority",
				"managedLedgerOffloadedReadPriority",
				word("BOOKKEEPER_FIRST", "TIERED_STORAGE_FIRST"),
				optional,
			},
			{
				"maxBlockSize",
				common + "MaxBlockSizeInBytes",
				block,
				optional,
			},
			{"readBufferSize", common + "ReadBufferSizeInBytes", block, optional},
			{
				"directory",
				"offloadersDirectory",
				text,
				"./offloaders",
			},
			{"maxThreads", common + "MaxThreads", int32s(), "2"},
			{
				"readThreads",
				common + "ReadThreads",
				int32s(),
				"2",
			},
			{"prefetchRounds", common + "PrefetchRounds", int32s(), "1"},
			{"extra", "managedLedgerExtraConfigurations", extra, optional},
			{
				"s3Bucket",
				s3 + "Bucket",
				text,
				optional,
			},
			{"s3Region", s3 + "Region", text, optional},
			{"s3Endpoint", s3 + "ServiceEndpoint", text, optional},
			{
				"s3MaxBlockSize",
				s3 + "MaxBlockSizeInBytes",
				block,
				"64M",
			},
			{"s3ReadBufferSize", s3 + "ReadBufferSizeInBytes", block, "1M"},
			{
				"s3CredentialId",
				s3 + "CredentialId",
				text,
				optional,
			},
			{secretKey, s3 + "CredentialSecret", text, optional},
			{
				"s3Role",
				s3 + "Role",
				text,
				optional,
			},
			{"s3RoleSessionName", s3 + "RoleSessionName", text, "pulsar-s3-offload"},
			{"gcsBucket", gcs + "Bucket", text, optional},
			{"gcsRegion", gcs + "Region", text, optional},
			{
				"gcsMaxBlockSize",
				gcs + "MaxBlockSizeInBytes",
				block,
				"128M",
			},
			{"gcsReadBufferSize", gcs + "ReadBufferSizeInBytes", block, "1M"},
			{"gcsKeyFile", gcs + "ServiceAccountKeyFile", text, optional},
			{
				"fileSystemProfile",
				"fileSystemProfilePath",
				text,
				optional,
			},
			{"fileSystemURI", "fileSystemURI", text, optional},
		}...),
	}
}

func nullIfEmpty(tidy func(output.Value) output.Value) func(output.Value) output.Value {
	return func(value output.Value) output.Value {
		value = tidy(value)
		if len(value.Items) == 0 {
			return output.Value{}
		}
		return value
	}
}

// setNamespaceOffload also sets the three values that have routes of their own. Those need no driver,
// and Apache's broker keeps them from an earlier policy.
func setNamespaceOffload(e edit) []rest.Request {
	requests := one(http.MethodPost, e.path()+"/offloadPolicies", e.value)
	if e.value.Field(offloadDriver).Kind == output.Null {
		requests = one(http.MethodDelete, e.path()+"/removeOffloadPolicies", nil)
	}
	lag := rest.Request{
		Method: http.MethodPut,
		Path:   e.path() + "/offloadDeletionLagMs",
		Body:   e.value.Field(offloadLag),
	}
	if e.value.Field(offloadLag).Kind == output.Null {
		lag.Method = http.MethodDelete
		lag.Body = nil
	}
	return append(
		requests,
		lag,
		rest.Request{Method: http.MethodPut, Path: e.path() + "/offloadThreshold", Body: e.value.Field(offloadBytes)},
		rest.Request{
			Method: http.MethodPut,
			Path:   e.path() + "/offloadThresholdInSeconds",
			Body:   e.value.Field(offloadAge),
		},
	)
}

// checkOffload adds to the policy's own check what its routes refuse.
func checkOffload(a *attribute, kind Kind, value output.Value) error {
	if value.Field(offloadDriver).Kind != output.Null {
		return nil
	}
	if kind != Namespace {
		return policy.UnsupportedOffloadDriver()
	}
	if len(a.form.show(value).Items) != len(a.form.show(value.Pick(offloadBytes, offloadAge, offloadLag)).Items) {
		return api.Invalid("without a driver it can have only afterSize, afterTime and deletionLag")
	}
	return nil
}
