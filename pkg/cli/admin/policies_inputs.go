package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// input is the flags of one policy.Input, and what they come to. A nil value is left out.
type input struct {
	flags flags
	value func(*call) (any, error)
}

func policyInputs(spec *policy.Spec, level policy.Level) (all flags, body func(*call) (any, error)) {
	inputs := make([]input, len(spec.Inputs))
	for i, declared := range spec.Inputs {
		if i == 0 {
			declared.Flag = cmp.Or(level.Flag, declared.Flag)
		}
		inputs[i] = newInput(declared)
		all = append(all, inputs[i].flags...)
	}
	if len(inputs) == 0 {
		return nil, nil
	}
	if len(inputs) == 1 && spec.Inputs[0].Field == "" {
		return all, inputs[0].value
	}
	return all, func(c *call) (any, error) {
		object := map[string]json.RawMessage{}
		refusal := error(nil)
		for i, in := range inputs {
			value, err := in.value(c)
			if flag, ok := value.(negativeFraction); ok {
				refusal = cmdline.Usagef("Invalid value for option '%s': the only negative value is -1, for no limit",
					string(flag))
			}
			if err == nil && value != nil {
				object[spec.Inputs[i].Field], err = api.Marshal(value)
			}
			if err != nil {
				return nil, err
			}
		}
		for _, sent := range object {
			if string(sent) != "0" {
				return object, nil
			}
		}
		return object, refusal
	}
}

func newInput(in policy.Input) input {
	switch in.Kind {
	case policy.Int32:
		flag := cmdline.Int32(in.Flag, in.Help)
		if slices.Contains(flag.Names, "--time") {
			flag.Check(cmdline.NotTimestamp)
		}
		return numberInput(in, flag)
	case policy.Int64:
		return numberInput(in, cmdline.Int64(in.Flag, in.Help))
	case policy.Float:
		return numberInput(in, cmdline.Float(in.Flag, in.Help))
	case policy.Word:
		return plainInput(in, cmdline.Enum(in.Flag, in.Help, in.Words...))
	case policy.WordList:
		flag := cmdline.EnumList(in.Flag, in.Help, in.Words...)
		return input{plainInput(in, flag).flags, setOf(flag)}
	case policy.Bytes:
		return plainInput(in, cmdline.Size(in.Flag, in.Help))
	case policy.Millis:
		return plainInput(in, cmdline.Millis(in.Flag, in.Help))
	case policy.Seconds:
		return scaledInput(in, cmdline.Seconds(in.Flag, in.Help), 1, "second", math.MaxInt32)
	case policy.Minutes:
		return scaledInput(in, cmdline.Seconds(in.Flag, in.Help), 60, "minute", math.MaxInt32)
	case policy.Megabytes:
		return scaledInput(in, cmdline.Size(in.Flag, in.Help), 1<<20, "MiB", math.MaxInt64)
	case policy.Switch:
		flag := cmdline.Bool(in.Flag, in.Help)
		return input{flags{flag}, valueOf(flag)}
	case policy.Toggle:
		on, off, _ := strings.Cut(in.Flag, "|")
		return toggle(on, off, in.Help)
	case policy.Text:
	}
	return plainInput(in, cmdline.String(in.Flag, in.Help))
}

func plainInput[T any](in policy.Input, flag *cmdline.Value[T]) input {
	if in.Default != "" {
		flag.Default(in.Default)
	} else if !in.Optional {
		flag.Required()
	}
	return input{flags{flag}, valueOf(flag)}
}

func numberInput[T int32 | int64 | float64](in policy.Input, flag *cmdline.Value[T]) input {
	return input{plainInput(in, flag).flags, func(*call) (any, error) {
		if in.Least != nil && flag.Value < T(*in.Least) {
			return nil, cmdline.Usagef("Invalid value for option '%s': the least is %d", flag.Name(), *in.Least)
		}
		return flag.Get(), nil
	}}
}

// negativeFraction is a flag whose value is below -1, yet 0 in whole units. Beside a limit it is sent as 0,
// so that the broker refuses it in Pulsar's words.
// Beside another 0 the broker would turn the policy off, so we refuse it.
type negativeFraction string

func (negativeFraction) MarshalJSON() ([]byte, error) { return []byte("0"), nil }

// scaledInput sends whole units. -1 passes through, and a value that would become 0, which means "none", becomes 1.
func scaledInput(in policy.Input, flag *cmdline.Value[int64], unit int64, unitName string, most int64) input {
	return input{plainInput(in, flag).flags, func(c *call) (any, error) {
		switch scaled := flag.Value / unit; {
		case flag.Get() == nil:
			return nil, nil
		case flag.Value == -1:
			return -1, nil
		case scaled > most || scaled < -most:
			return nil, cmdline.Usagef("Invalid value for option '%s': the most is %d %ss", flag.Name(), most, unitName)
		case scaled == 0 && flag.Value > 0:
			c.warn("%s is counted in whole units, so it is rounded up to 1 %s", flag.Name(), unitName)
			return 1, nil
		case scaled == 0 && flag.Value < 0:
			return negativeFraction(flag.Name()), nil
		default:
			return scaled, nil
		}
	}}
}

// toggle is a pair of switches of which exactly one must be on.
func toggle(onNames, offNames, subject string) input {
	on := cmdline.Bool(onNames, "Turn on "+subject)
	off := cmdline.Bool(offNames, "Turn off "+subject)
	return input{flags{on, off}, func(*call) (any, error) {
		if on.Value == off.Value {
			return nil, either(on, off)
		}
		return on.Value, nil
	}}
}
