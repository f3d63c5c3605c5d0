// Package native reads and writes the values of PROTOBUF_NATIVE schemas. It is apart from the package codec
// because protobuf-go's descriptors cost each program that links them a third of a millisecond at its start.
package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/codec"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
)

// protobufType is a message, with the types that an Any inside it may hold.
type protobufType struct {
	message protoreflect.MessageDescriptor
	known   *dynamicpb.Types
}

// Parse is a codec.Protobuf.
func Parse(definition []byte) (codec.ProtobufType, error) {
	var native struct {
		FileDescriptorSet   []byte
		RootMessageTypeName protoreflect.FullName
	}
	if err := json.Unmarshal(definition, &native); err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(native.FileDescriptorSet, &set); err != nil {
		return nil, err
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(native.RootMessageTypeName) // What is missing is no message either.
	message, ok := found.(protoreflect.MessageDescriptor)
	if !ok {
		return nil, fmt.Errorf("it has no message %q", native.RootMessageTypeName)
	}
	return protobufType{message, dynamicpb.NewTypes(files)}, nil
}

func (root protobufType) Decode(data []byte) (output.Value, error) {
	message := dynamicpb.NewMessage(root.message)
	if err := proto.Unmarshal(data, message); err != nil {
		return output.Value{}, err
	}
	text, err := protojson.MarshalOptions{
		UseProtoNames:   true,
		EmitUnpopulated: true,
		Resolver:        root.known,
	}.Marshal(message)
	if err != nil {
		return output.Value{}, err
	}
	return output.Parse(text)
}

func (root protobufType) Encode(text []byte) ([]byte, error) {
	if !json.Valid(text) {
		return nil, codec.ErrNotJSON
	}
	message := dynamicpb.NewMessage(root.message)
	if err := (protojson.UnmarshalOptions{Resolver: root.known}).Unmarshal(text, message); err != nil {
		// The library's "line 1" is not the input's, and its prefix varies on purpose.
		return nil, errors.New(regexp.MustCompile(`^proto:.(\(line \d+:\d+\): )?`).ReplaceAllString(err.Error(), ""))
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, message)
}
