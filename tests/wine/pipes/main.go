//go:build windows

// Command pipes connects named pipes to what a Linux test can reach.
// It uses the same library as Docker's own client.
//
//	pipes dial PIPE           sends standard input, and prints the reply until the pipe closes
//	pipes serve PIPE ADDRESS  forwards one client of a new pipe to a TCP address
//	pipes proxy ADDRESS       forwards standard input and output to a TCP address
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

func main() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "dial":
		dial(os.Args[2])
	case len(os.Args) == 4 && os.Args[1] == "serve":
		serve(os.Args[2], os.Args[3])
	case len(os.Args) == 3 && os.Args[1] == "proxy":
		relay(struct {
			io.Reader
			io.Writer
		}{os.Stdin, os.Stdout}, os.Args[2])
	default:
		log.Fatal("usage: pipes dial PIPE | pipes serve PIPE ADDRESS | pipes proxy ADDRESS")
	}
}

func dial(path string) {
	patience := time.Minute
	pipe := must(winio.DialPipe(path, &patience))
	go io.Copy(pipe, os.Stdin)
	must(io.Copy(os.Stdout, pipe))
}

// go-winio's own listener loses clients under Wine, so this one calls Windows directly.
func serve(path, address string) {
	mode := uint32(windows.PIPE_ACCESS_DUPLEX | windows.FILE_FLAG_OVERLAPPED)
	pipe := must(windows.CreateNamedPipe(windows.StringToUTF16Ptr(path), mode, 0, 1, 4096, 4096, 0, nil))
	connected := windows.Overlapped{HEvent: must(windows.CreateEvent(nil, 1, 0, nil))}
	if err := windows.ConnectNamedPipe(pipe, &connected); err != windows.ERROR_IO_PENDING {
		log.Fatal(err)
	}
	fmt.Println("listening")
	must(windows.WaitForSingleObject(connected.HEvent, windows.INFINITE))
	relay(must(winio.NewOpenFile(pipe)), address)
}

func relay(client io.ReadWriter, address string) {
	server := must(net.Dial("tcp", address))
	go io.Copy(client, server)
	io.Copy(server, client)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
