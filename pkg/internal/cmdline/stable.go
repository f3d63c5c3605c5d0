package cmdline

import (
	"fmt"
	"strconv"
)

// StableFlag declares --stable.
func StableFlag() *Value[bool] {
	return Bool(
		"--stable",
		"Print fixed values for times, rates, addresses and generated names, for golden files (also PULSAR_STABLE=1)",
	)
}

// IsStable takes that flag, and the value of PULSAR_STABLE, which the flag beats.
func IsStable(flag *Value[bool], variable string) (bool, error) {
	if flag.Given || variable == "" {
		return flag.Value, nil
	}
	isOn, err := strconv.ParseBool(variable)
	if err != nil {
		return false, fmt.Errorf("PULSAR_STABLE: %s is neither 1 nor 0", Quote(variable))
	}
	return isOn, nil
}
