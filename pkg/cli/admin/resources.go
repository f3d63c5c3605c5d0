package admin

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func resourceGroupCommands() []command {
	group := named("resource group", "/admin/v2/resourcegroups")
	publishMessages := cmdline.Int32("--msg-publish-rate,-mp", "Messages taken in a second; -1 is no limit")
	publishBytes := cmdline.Int64("--byte-publish-rate,-bp", "Bytes taken in a second; -1 is no limit")
	dispatchMessages := cmdline.Int32("--msg-dispatch-rate,-md", "Messages delivered a second; -1 is no limit")
	dispatchBytes := cmdline.Int64("--byte-dispatch-rate,-bd", "Bytes delivered a second; -1 is no limit")
	rates := flags{publishMessages, publishBytes, dispatchMessages, dispatchBytes}
	body := func(*call) (any, error) {
		return api.ResourceGroup{
			PublishMessages: publishMessages.Pointer(), PublishBytes: publishBytes.Pointer(),
			DispatchMessages: dispatchMessages.Pointer(), DispatchBytes: dispatchBytes.Pointer(),
		}, nil
	}
	return []command{
		{Name: "list", Short: "List the resource groups", Call: "GET /admin/v2/resourcegroups", Print: asSorted},
		{Name: "get", Short: "Show a resource group's limits", On: group, Call: "GET ~", Print: asJSON},
		{
			Name:    "create",
			Short:   "Create a resource group, whose namespaces share its limits",
			On:      group,
			Flags:   rates,
			Call:    "PUT ~",
			Body:    body,
			Probe:   "GET ~",
			Example: "pulsar-admin resourcegroups create batch --msg-publish-rate 2000",
		},
		{Name: "update", Short: "Change the limits that are given", On: group, Flags: rates, Call: "PUT ~", Body: body},
		{
			Name:  "delete",
			Short: "Delete a resource group that no namespace is in",
			On:    group,
			Call:  "DELETE ~",
			Probe: "GET ~",
		},
	}
}

func resourceQuotaCommands() []command {
	bundleFlags := func() (*cmdline.Value[string], *cmdline.Value[string]) {
		return cmdline.String(
			"--namespace,-n",
			"The bundle's namespace",
		), cmdline.String("--bundle,-b", "The bundle, such as 0x00000000_0x40000000")
	}
	namespace, bundle := bundleFlags()
	ownNamespace, ownBundle := bundleFlags()
	rateIn := cmdline.Int64("--msgRateIn,-mi", "Messages in a second").Required()
	rateOut := cmdline.Int64("--msgRateOut,-mo", "Messages out a second").Required()
	bytesIn := cmdline.Int64("--bandwidthIn,-bi", "Bytes in a second").Required()
	bytesOut := cmdline.Int64("--bandwidthOut,-bo", "Bytes out a second").Required()
	memory := cmdline.Int64("--memory,-mem", "Memory, in MiB").Required()
	dynamic := cmdline.Bool("--dynamic,-d", "Let the load manager adjust it")
	return []command{
		command{
			Name:  "get",
			Short: "Show the load that is expected of a bundle, or by default",
			Flags: flags{namespace, bundle},
			Call:  "GET",
			Print: asJSON,
		}.withCall(resourceQuotaCall(namespace, bundle)),
		command{
			Name: "set", Short: "Set the load that is expected of a bundle, or by default", Call: "POST",
			Flags: flags{namespace, bundle, rateIn, rateOut, bytesIn, bytesOut, memory, dynamic},
			Body: func(*call) (any, error) {
				return api.ResourceQuota{
					MsgRateIn:    api.Double(rateIn.Value),
					MsgRateOut:   api.Double(rateOut.Value),
					BandwidthIn:  api.Double(bytesIn.Value),
					BandwidthOut: api.Double(bytesOut.Value),
					Memory:       api.Double(memory.Value),
					Dynamic:      dynamic.Value,
				}, nil
			},
		}.withCall(resourceQuotaCall(namespace, bundle)),
		command{
			Name:  "reset-namespace-bundle-quota",
			Short: "Expect the default load of a bundle",
			Flags: flags{ownNamespace.Required(), ownBundle.Required()},
			Call:  "DELETE",
		}.withCall(resourceQuotaCall(ownNamespace, ownBundle)),
	}
}

// resourceQuotaCall completes a method with the path of a bundle's quota, or of the default one.
func resourceQuotaCall(namespace, bundle *cmdline.Value[string]) func(*call, string) (string, error) {
	return func(_ *call, method string) (string, error) {
		if namespace.Given != bundle.Given {
			return "", cmdline.Usagef("namespace and bundle must be provided together.")
		}
		if !bundle.Given {
			return method + " /admin/v2/resource-quotas", nil
		}
		ns, err := parseNamespace(namespace.Value)
		return method + " " + rest.Root(ns) + "/resource-quotas/" + ns.String() + "/{--bundle}", err
	}
}
