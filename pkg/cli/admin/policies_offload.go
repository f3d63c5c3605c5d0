package admin

import (
	"fmt"
	"math"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// offloadFlags is the flags of set-offload-policies that each group spells, and reads, in its own way.
type offloadFlags struct {
	role                                                       string
	block, buffer, thresholdBytes, thresholdSeconds, lagMillis *cmdline.Value[int64]
}

const (
	blockHelp     = "The largest block that is uploaded"
	bufferHelp    = "The buffer for reading back"
	thresholdHelp = "The stored size beyond which ledgers are offloaded"
	ageHelp       = "The age beyond which ledgers are offloaded"
	lagHelp       = "How long an offloaded ledger stays in BookKeeper"
)

func namespaceOffloadFlags() offloadFlags {
	return offloadFlags{
		"--s3-role,-ro",
		cmdline.Size("--maxBlockSize,-mbs", blockHelp),
		cmdline.Size("--readBufferSize,-rbs", bufferHelp),
		cmdline.Size("--offloadAfterThreshold,-oat", thresholdHelp),
		cmdline.Seconds("--offloadAfterThresholdInSeconds,-oats", ageHelp),
		cmdline.Millis("--offloadAfterElapsed,-oae", lagHelp),
	}
}

func topicOffloadFlags() offloadFlags {
	return offloadFlags{
		"--s3-role,--ro",
		cmdline.Int64("-m,--maxBlockSizeInBytes", blockHelp),
		cmdline.Int64("-rb,--readBufferSizeInBytes", bufferHelp),
		cmdline.Int64("-t,--offloadThresholdInBytes", thresholdHelp),
		cmdline.Int64("-ts,--offloadThresholdInSeconds", ageHelp).Check(cmdline.NotTimestamp),
		cmdline.Int64("-dl,--offloadDeletionLagInMillis", lagHelp),
	}
}

func olderTopicOffloadFlags() offloadFlags {
	return offloadFlags{
		"--s3-role,--ro", cmdline.Size("-m,--maxBlockSizeInBytes,--maxBlockSize,-mbs", blockHelp),
		cmdline.Size("-rb,--readBufferSizeInBytes,--readBufferSize,-rbs", bufferHelp),
		cmdline.Size("-t,--offloadThresholdInBytes,--offloadAfterThreshold,-oat", thresholdHelp),
		cmdline.Seconds("-ts,--offloadThresholdInSeconds,--offloadAfterThresholdInSeconds,-oats", ageHelp),
		cmdline.Millis("-dl,--offloadDeletionLagInMillis,--offloadAfterElapsed,-oae", lagHelp),
	}
}

func offloadPolicyVerbs(f offloadFlags, removePath string) verbs {
	driver := cmdline.New("--driver,-d", "word", "The kind of storage: "+strings.Join(api.OffloadDrivers(), ", "), func(name string) (string, error) {
		if !api.IsOffloadDriver(name) {
			return "", fmt.Errorf("expected one of %v but was %s", api.OffloadDrivers(), cmdline.Quote(name))
		}
		return name, nil
	}).
		Required()
	region := cmdline.String("--region,-r", "The storage's region")
	bucket := cmdline.String("--bucket,-b", "The bucket")
	endpoint := cmdline.String("--endpoint,-e", "The storage's URL")
	id := cmdline.String("--aws-id,-i", "The id of the S3 credential")
	secret := cmdline.String("--aws-secret,-s", "Its secret")
	role := cmdline.String(f.role, "The S3 role to assume")
	session := cmdline.String("--s3-role-session-name,-rsn", "The name of that role's session")
	priority := cmdline.Enum("--offloadedReadPriority,-orp",
		"Which copy is read while there are two", "bookkeeper-first", "tiered-storage-first")
	f.block.Default("67108864")
	f.buffer.Default("1048576")
	body := func(*call) (any, error) {
		for _, size := range []*cmdline.Value[int64]{f.block, f.buffer} {
			if size.Value <= 0 || size.Value > math.MaxInt32 {
				return nil, cmdline.Usagef("Invalid value for option '%s': it must be from 1 to %d bytes",
					size.Name(), math.MaxInt32)
			}
		}
		if (strings.EqualFold(driver.Value, "S3") || strings.EqualFold(driver.Value, "aws-s3")) && region.Value == "" &&
			endpoint.Value == "" {
			return nil, cmdline.Usagef("The driver %s needs --region or --endpoint", driver.Value)
		}
		o := api.NewOffload(driver.Value)
		o.Region, o.Bucket, o.Endpoint = region.Pointer(), bucket.Pointer(), endpoint.Pointer()
		o.Block = new(int32(f.block.Value))
		o.Buffer = new(int32(f.buffer.Value))
		o.ThresholdBytes, o.ThresholdSeconds, o.LagMillis = f.thresholdBytes.Pointer(), f.thresholdSeconds.Pointer(), f.lagMillis.Pointer()
		o.ReadPriority = api.ReadPriority(strings.ToUpper(strings.ReplaceAll(priority.Value, "-", "_")))
		if o.IsS3 {
			o.S3Region = o.Region
			o.S3Bucket = o.Bucket
			o.S3Endpoint = o.Endpoint
			o.S3Block = o.Block
			o.S3Buffer = o.Buffer
			o.S3ID, o.S3Secret, o.S3Role = id.Pointer(), secret.Pointer(), role.Pointer()
			if session.Given {
				o.S3Session = session.Pointer()
			}
		} else if o.IsGCS {
			o.GCSRegion = o.Region
			o.GCSBucket = o.Bucket
			o.GCSBlock = o.Block
			o.GCSBuffer = o.Buffer
		}
		return o, nil
	}
	return verbs{
		{
			Name:  "get-offload-policies",
			Short: "Show where and when ledgers are offloaded",
			Call:  "GET ~/offloadPolicies",
			Print: asJSON,
		},
		{
			Name:  "set-offload-policies",
			Short: "Set where and when ledgers are offloaded",
			Call:  "POST ~/offloadPolicies",
			Body:  body,
			Flags: flags{
				driver,
				region,
				bucket,
				endpoint,
				id,
				secret,
				role,
				session,
				f.block,
				f.buffer,
				f.thresholdBytes,
				f.thresholdSeconds,
				f.lagMillis,
				priority,
			},
		},
		{
			Name:  "remove-offload-policies",
			Short: "Inherit where and when ledgers are offloaded",
			Call:  "DELETE ~/" + removePath,
		},
	}
}

// offloadValueVerbs reach single values of a namespace's offload policies.
func offloadValueVerbs() verbs {
	size := cmdline.Size("--size,-s", thresholdHelp+"; -1 is never").Required()
	age := cmdline.Seconds("--time,-t", ageHelp+"; -1 is never").Default("-1")
	lag := cmdline.Millis("--lag,-l", lagHelp+", such as 4h").Required()
	return verbs{
		{
			Name:  "get-offload-threshold",
			Short: "Show the size and the age at which offloading starts",
			Run:   showOffloadThresholds,
		},
		{
			Name:  "set-offload-threshold",
			Short: "Set the size and the age at which offloading starts",
			Flags: flags{size, age},
			Run: func(c *call) error {
				if err := c.change("PUT ~/offloadThreshold", size.Value); err != nil {
					return err
				}
				return c.change("PUT ~/offloadThresholdInSeconds", age.Value)
			},
		},
		{
			Name:  "get-offload-deletion-lag",
			Short: "Show how long an offloaded ledger stays in BookKeeper",
			Run:   showOffloadLag,
		},
		{
			Name:  "set-offload-deletion-lag",
			Short: "Set how long an offloaded ledger stays in BookKeeper",
			Flags: flags{lag},
			Call:  "PUT ~/offloadDeletionLagMs",
			Body:  valueOf(lag),
		},
		{
			Name:  "clear-offload-deletion-lag",
			Short: "Inherit how long an offloaded ledger stays in BookKeeper",
			Call:  "DELETE ~/offloadDeletionLagMs",
		},
	}
}

func showOffloadThresholds(c *call) error {
	size, err := fetch[int64](c, "GET ~/offloadThreshold")
	if err != nil {
		return err
	}
	return c.out.OffloadThresholds(
		size,
		func() (int64, error) { return fetch[int64](c, "GET ~/offloadThresholdInSeconds") },
	)
}

func showOffloadLag(c *call) error {
	millis, err := fetch[*int64](c, "GET ~/offloadDeletionLagMs")
	switch {
	case err != nil:
		return err
	case millis == nil:
		return c.out.LineFor(output.Value{}, "Unset for namespace. Defaulting to broker setting.")
	}
	return c.out.LineFor(output.Number(*millis), fmt.Sprintf("%d minute(s)", *millis/60_000))
}
