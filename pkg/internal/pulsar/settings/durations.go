package settings

import "time"

// Minutes turns a setting or a policy into a Duration. It stops at about 285 years, beyond which that would overflow.
func Minutes(n int32) time.Duration { return time.Duration(min(n, 150_000_000)) * time.Minute }
