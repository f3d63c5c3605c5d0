package api

import (
	"slices"
	"strings"
)

// OffloadDrivers lists the kinds of storage that Pulsar offloads to.
func OffloadDrivers() []string {
	return []string{"S3", "aws-s3", "google-cloud-storage", "filesystem", "azureblob", "aliyun-oss"}
}

// IsOffloadDriver ignores case.
func IsOffloadDriver(name string) bool { return isAnyOf(name, OffloadDrivers()...) }

func isAnyOf(name string, list ...string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, name) })
}

// ReadPriority says which copy of an offloaded ledger is read.
type ReadPriority string

// UnmarshalText refuses an unknown priority.
func (p *ReadPriority) UnmarshalText(text []byte) error {
	return decodeEnum(p, text, "BOOKKEEPER_FIRST", "TIERED_STORAGE_FIRST")
}

// Offload says where and when ledgers move to tiered storage.
type Offload struct {
	Directory        *string           `json:"offloadersDirectory,omitzero"`
	Driver           string            `json:"managedLedgerOffloadDriver,omitzero"`
	MaxThreads       *int32            `json:"managedLedgerOffloadMaxThreads,omitzero"`
	ReadThreads      *int32            `json:"managedLedgerOffloadReadThreads,omitzero"`
	PrefetchRounds   *int32            `json:"managedLedgerOffloadPrefetchRounds,omitzero"`
	ThresholdSeconds *int64            `json:"managedLedgerOffloadThresholdInSeconds,omitzero"`
	ThresholdBytes   *int64            `json:"managedLedgerOffloadThresholdInBytes,omitzero"`
	LagMillis        *int64            `json:"managedLedgerOffloadDeletionLagInMillis,omitzero"`
	ReadPriority     ReadPriority      `json:"managedLedgerOffloadedReadPriority,omitzero"`
	Extra            map[string]string `json:"managedLedgerExtraConfigurations,omitzero"`

	S3Region   *string `json:"s3ManagedLedgerOffloadRegion,omitzero"`
	S3Bucket   *string `json:"s3ManagedLedgerOffloadBucket,omitzero"`
	S3Endpoint *string `json:"s3ManagedLedgerOffloadServiceEndpoint,omitzero"`
	S3Block    *int32  `json:"s3ManagedLedgerOffloadMaxBlockSizeInBytes,omitzero"`
	S3Buffer   *int32  `json:"s3ManagedLedgerOffloadReadBufferSizeInBytes,omitzero"`
	S3ID       *string `json:"s3ManagedLedgerOffloadCredentialId,omitzero"`
	S3Secret   *string `json:"s3ManagedLedgerOffloadCredentialSecret,omitzero"`
	S3Role     *string `json:"s3ManagedLedgerOffloadRole,omitzero"`
	S3Session  *string `json:"s3ManagedLedgerOffloadRoleSessionName,omitzero"`

	GCSRegion  *string `json:"gcsManagedLedgerOffloadRegion,omitzero"`
	GCSBucket  *string `json:"gcsManagedLedgerOffloadBucket,omitzero"`
	GCSBlock   *int32  `json:"gcsManagedLedgerOffloadMaxBlockSizeInBytes,omitzero"`
	GCSBuffer  *int32  `json:"gcsManagedLedgerOffloadReadBufferSizeInBytes,omitzero"`
	GCSKeyFile *string `json:"gcsManagedLedgerOffloadServiceAccountKeyFile,omitzero"`

	FileSystemProfile *string `json:"fileSystemProfilePath,omitzero"`
	FileSystemURI     *string `json:"fileSystemURI,omitzero"`

	Bucket   *string `json:"managedLedgerOffloadBucket,omitzero"`
	Region   *string `json:"managedLedgerOffloadRegion,omitzero"`
	Endpoint *string `json:"managedLedgerOffloadServiceEndpoint,omitzero"`
	Block    *int32  `json:"managedLedgerOffloadMaxBlockSizeInBytes,omitzero"`
	Buffer   *int32  `json:"managedLedgerOffloadReadBufferSizeInBytes,omitzero"`

	// These follow from the driver.
	IsS3         bool `json:"s3Driver"`
	IsGCS        bool `json:"gcsDriver"`
	IsFileSystem bool `json:"fileSystemDriver"`
}

// NewOffload has the values that Pulsar gives to absent fields.
func NewOffload(driver string) Offload {
	o := Offload{
		Directory:      new("./offloaders"),
		Driver:         driver,
		MaxThreads:     new(int32(2)),
		ReadThreads:    new(int32(2)),
		PrefetchRounds: new(int32(1)),
		Extra:          map[string]string{},
		S3Block:        new(int32(64 << 20)),
		S3Buffer:       new(int32(1 << 20)),
		S3Session:      new("pulsar-s3-offload"),
		GCSBlock:       new(int32(128 << 20)),
		GCSBuffer:      new(int32(1 << 20)),
	}
	o.classify()
	return o
}

func (o *Offload) classify() {
	o.IsS3, o.IsGCS, o.IsFileSystem = isAnyOf(o.Driver,
		"S3", "aws-s3", "aliyun-oss"), isAnyOf(o.Driver, "google-cloud-storage"), isAnyOf(o.Driver, "filesystem")
}

// UnmarshalJSON lays the fields over those of the value, or over Pulsar's defaults if it is the zero value.
func (o *Offload) UnmarshalJSON(data []byte) error {
	if o.Directory == nil {
		*o = NewOffload("")
	}
	type fields Offload
	defer o.classify()
	return Unmarshal(data, (*fields)(o))
}

// HasBucket reports whether the driver knows where to write.
func (o Offload) HasBucket() bool {
	isSet := func(name *string) bool { return name != nil && *name != "" }
	return o.IsFileSystem || isSet(o.Bucket) || o.IsS3 && isSet(o.S3Bucket) || o.IsGCS && isSet(o.GCSBucket)
}
