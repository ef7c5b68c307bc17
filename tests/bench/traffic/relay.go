package main

import (
	"io"
	"net"
	"sync"
	"time"
)

const (
	chunkSize = 64 << 10
	// Far more than any SSH window, so that the queue never limits bandwidth.
	chunksInFlight = 16 << 10
)

type chunk struct {
	data [chunkSize]byte
	size int
	due  time.Time
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

type link struct {
	rtt time.Duration
	// For each connection and direction. 0 is no limit.
	megabits int64
}

// timeToSend is how long the link is busy with that many bytes.
func (l link) timeToSend(bytes int) time.Duration {
	if l.megabits == 0 {
		return 0
	}
	return time.Duration(bytes) * 8 * time.Microsecond / time.Duration(l.megabits)
}

func relay(target string, addresses []string, over link) error {
	return listenOnAll(addresses, func(client *net.TCPConn) { forward(client, target, over) })
}

func forward(client *net.TCPConn, target string, over link) {
	defer client.Close()
	// TCP's own handshake takes a round trip, which the kernel has just answered for free.
	time.Sleep(over.rtt)
	dialed, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer dialed.Close()
	server := dialed.(*net.TCPConn)
	done := make(chan struct{})
	go func() {
		carry(server, client, over)
		close(done)
	}()
	carry(client, server, over)
	<-done
}

// carry delivers each byte, and the end of the stream, half a round trip after its turn on the link.
func carry(to, from *net.TCPConn, over link) {
	defer to.CloseWrite()
	if over == (link{}) {
		io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		return
	}
	inFlight := make(chan *chunk, chunksInFlight)
	go func() {
		defer close(inFlight)
		var free time.Time
		for err := error(nil); err == nil; {
			next := chunks.Get().(*chunk)
			next.size, err = from.Read(next.data[:])
			if now := time.Now(); free.Before(now) {
				free = now
			}
			free = free.Add(over.timeToSend(next.size))
			next.due = free.Add(over.rtt / 2)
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
