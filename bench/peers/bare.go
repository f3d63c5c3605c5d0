package main

import (
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// This file does a broker's work with no broker at all, which shows the limits of the disk and the loopback interface.

// repeat returns the milliseconds of each time.
func repeat(length time.Duration, work func() error) (took []float64, err error) {
	for begun := time.Now(); err == nil && time.Since(begun) < length; {
		before := time.Now()
		err = work()
		took = append(took, millis(time.Since(before)))
	}
	return took, err
}

// appendAndSync writes to space that is allocated already, which is the cheapest way to append.
func (b *bench) appendAndSync(size int) ([]float64, error) {
	file, err := os.CreateTemp(b.dir, "disk-")
	if err != nil {
		return nil, err
	}
	data := randomBytes(size)
	fd := int(file.Fd())
	if err := syscall.Fallocate(fd, 0, 0, 4<<30); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	took, err := repeat(b.length, func() error {
		_, err := file.Write(data)
		return errors.Join(err, syscall.Fdatasync(fd))
	})
	return took, errors.Join(err, file.Close(), os.Remove(file.Name()), settle())
}

func (b *bench) streamToDisk(int) error {
	const group = 4 << 20 // as the broker's largest
	took, err := b.appendAndSync(group)
	var total float64
	for _, each := range took {
		total += each
	}
	b.add(batched+perSecond, floor, float64(len(took))*group/messageSize/total*1000)
	return err
}

func (b *bench) singlesToDisk(int) error {
	syncs, err := b.appendAndSync(messageSize)
	trips, failure := roundTrips(b.length / 3)
	b.add(oneByOne, floor, median(syncs)+median(trips))
	return errors.Join(err, failure)
}

// socketPair returns the two ends of a loopback connection.
func socketPair() (near, far net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	near, err = net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	far, err = listener.Accept()
	if err = errors.Join(err, listener.Close()); err != nil {
		return nil, nil, errors.Join(err, near.Close())
	}
	return near, far, nil
}

func roundTrips(length time.Duration) ([]float64, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	echoed := make(chan error)
	go func() {
		_, err := io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) // Plain reads and writes, not splice.
		echoed <- errors.Join(err, far.Close())
	}()
	data := make([]byte, messageSize)
	took, err := repeat(length, func() error {
		_, err := near.Write(data)
		_, failure := io.ReadFull(near, data)
		return errors.Join(err, failure)
	})
	return took, errors.Join(err, near.Close(), <-echoed)
}

// fileToSocket is the least that a drain takes: a cached file is read, checked, sent, received and checked again.
func (b *bench) fileToSocket(int) error {
	const piece, fileSize = 512 << 10, 512 << 20
	file, err := os.CreateTemp(b.dir, "backlog-")
	if err != nil {
		return err
	}
	data := randomBytes(piece)
	for written := 0; written < fileSize && err == nil; written += piece {
		_, err = file.Write(data)
	}
	near, far, failure := socketPair()
	if err = errors.Join(err, failure, file.Sync()); err != nil {
		return errors.Join(err, file.Close())
	}
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	begun := time.Now()
	sent := make(chan error)
	go func() {
		source := io.TeeReader(io.NewSectionReader(file, 0, fileSize), crc32.New(castagnoli))
		_, err := io.CopyBuffer(struct{ io.Writer }{far}, source, data)
		sent <- errors.Join(err, far.Close())
	}()
	_, err = io.CopyBuffer(crc32.New(castagnoli), struct{ io.Reader }{near}, make([]byte, piece))
	b.add(drained("batched", "Exclusive")+perSecond, floor, fileSize/messageSize/time.Since(begun).Seconds())
	return errors.Join(err, near.Close(), <-sent, file.Close(), os.Remove(file.Name()))
}
