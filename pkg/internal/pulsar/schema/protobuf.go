package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// rootMessage returns the full name of the message that a PROTOBUF_NATIVE schema describes.
func rootMessage(data []byte) (string, error) {
	var doc struct {
		FileDescriptorSet      []byte
		RootMessageTypeName    string
		RootFileDescriptorName string
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return "", err
	}
	set := new(descriptorpb.FileDescriptorSet)
	if err := proto.Unmarshal(doc.FileDescriptorSet, set); err != nil {
		return "", fmt.Errorf("its descriptors: %w", err)
	}
	for _, file := range set.GetFile() {
		path := strings.Split(strings.TrimPrefix(doc.RootMessageTypeName, file.GetPackage()+"."), ".")
		if file.GetName() == doc.RootFileDescriptorName && hasMessage(file.GetMessageType(), path) {
			return strings.TrimPrefix(file.GetPackage()+"."+strings.Join(path, "."), "."), nil
		}
	}
	return "", fmt.Errorf("its descriptors have no message %q in the file %q",
		doc.RootMessageTypeName, doc.RootFileDescriptorName)
}

func hasMessage(messages []*descriptorpb.DescriptorProto, path []string) bool {
	return slices.ContainsFunc(messages, func(m *descriptorpb.DescriptorProto) bool {
		return m.GetName() == path[0] && (len(path) == 1 || hasMessage(m.GetNestedType(), path[1:]))
	})
}
