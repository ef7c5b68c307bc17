package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// A stream starts with a request, which the server acknowledges with one byte. It acknowledges a
// whole upload in the same way, so that bytes still in a buffer do not count as delivered.
type request struct {
	Role  byte
	Bytes int64
}

const (
	source byte = iota
	sink
	mirror
)

const (
	blockSize   = 256 << 10
	messageSize = 64
)

var acknowledgement = []byte{1}

// noise is data that compression cannot help with.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func serve() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		// A failure closes the stream early, which the client reports.
		go answer(client)
	}
}

func answer(client net.Conn) error {
	defer client.Close()
	var asked request
	if err := binary.Read(client, binary.BigEndian, &asked); err != nil {
		return err
	}
	block := noise(blockSize)
	// The second read is the client's starting signal.
	if err := errors.Join(acknowledge(client), awaitAcknowledgement(client)); err != nil {
		return err
	}
	switch asked.Role {
	case source:
		return send(client, block, asked.Bytes)
	case sink:
		if err := receive(client, block, asked.Bytes); err != nil {
			return err
		}
		return acknowledge(client)
	default:
		_, err := io.CopyBuffer(struct{ io.Writer }{client}, struct{ io.Reader }{client}, block)
		return err
	}
}

func acknowledge(peer net.Conn) error {
	_, err := peer.Write(acknowledgement)
	return err
}

func awaitAcknowledgement(peer net.Conn) error {
	_, err := io.ReadFull(peer, make([]byte, len(acknowledgement)))
	return err
}

func send(peer net.Conn, block []byte, size int64) error {
	for size > 0 {
		sent, err := peer.Write(block[:min(size, int64(len(block)))])
		if err != nil {
			return err
		}
		size -= int64(sent)
	}
	return nil
}

func receive(peer net.Conn, block []byte, size int64) error {
	for size > 0 {
		received, err := peer.Read(block[:min(size, int64(len(block)))])
		if err != nil {
			return fmt.Errorf("%d bytes are missing: %w", size, err)
		}
		size -= int64(received)
	}
	return nil
}

// open returns once the server has answered, so that opening a channel is no part of a timing.
func open(address string, asked request) (net.Conn, error) {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		server.SetDeadline(time.Now().Add(patience)),
		binary.Write(server, binary.BigEndian, asked),
		awaitAcknowledgement(server),
	)
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

func download(address string, size int64) (time.Duration, error) {
	block := make([]byte, blockSize)
	server, err := open(address, request{source, size})
	if err != nil {
		return 0, err
	}
	defer server.Close()
	start := time.Now()
	err = errors.Join(acknowledge(server), receive(server, block, size))
	return time.Since(start), err
}

func upload(address string, size int64) (time.Duration, error) {
	block := noise(blockSize)
	server, err := open(address, request{sink, size})
	if err != nil {
		return 0, err
	}
	defer server.Close()
	start := time.Now()
	err = errors.Join(acknowledge(server), send(server, block, size), awaitAcknowledgement(server))
	return time.Since(start), err
}

func echo(address string, count int64) error {
	server, err := open(address, request{Role: mirror})
	if err != nil {
		return err
	}
	defer server.Close()
	message, reply := noise(messageSize), make([]byte, messageSize)
	roundTrip := func() (time.Duration, error) {
		start := time.Now()
		err := errors.Join(send(server, message, messageSize), readFull(server, reply))
		took := time.Since(start)
		if err == nil && !bytes.Equal(message, reply) {
			err = errors.New("the echo differs from the message")
		}
		return took, err
	}
	if err := acknowledge(server); err != nil {
		return err
	}
	// The first message can queue behind the starting signal.
	if _, err := roundTrip(); err != nil {
		return err
	}
	return repeat(count, roundTrip)
}

func readFull(peer net.Conn, buffer []byte) error {
	_, err := io.ReadFull(peer, buffer)
	return err
}
