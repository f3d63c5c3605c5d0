// Package pb holds the generated messages of Pulsar's binary protocol.
package pb

//go:generate protoc --go_out=. --go_opt=paths=source_relative commands.proto
