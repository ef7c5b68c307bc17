package main

import (
	"io"
	"net"
	"sync"
	"time"
)

const (
	chunkSize = 64 << 10
	// Far more than any SSH window, so that the relay never limits bandwidth.
	chunksInFlight = 16 << 10
)

type chunk struct {
	data [chunkSize]byte
	size int
	due  time.Time
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func relay(target string, addresses []string, rtt time.Duration) error {
	return listenOnAll(addresses, func(client *net.TCPConn) { forward(client, target, rtt) })
}

func forward(client *net.TCPConn, target string, rtt time.Duration) {
	defer client.Close()
	// TCP's own handshake takes a round trip, which the kernel has just answered for free.
	time.Sleep(rtt)
	dialed, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer dialed.Close()
	server := dialed.(*net.TCPConn)
	done := make(chan struct{})
	go func() {
		carry(server, client, rtt/2)
		close(done)
	}()
	carry(client, server, rtt/2)
	<-done
}

// carry delivers each byte, and the end of the stream, one delay after it arrived.
func carry(to, from *net.TCPConn, delay time.Duration) {
	defer to.CloseWrite()
	if delay == 0 {
		io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		return
	}
	inFlight := make(chan *chunk, chunksInFlight)
	go func() {
		defer close(inFlight)
		for err := error(nil); err == nil; {
			next := chunks.Get().(*chunk)
			next.size, err = from.Read(next.data[:])
			next.due = time.Now().Add(delay)
			inFlight <- next
		}
	}()
	for next := range inFlight {
		time.Sleep(time.Until(next.due))
		if _, err := to.Write(next.data[:next.size]); err != nil {
			from.Close()
		}
		chunks.Put(next)
	}
}
