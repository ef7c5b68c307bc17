package main

import (
	"fmt"
	"net"
)

// listenOnAll announces itself once every address listens, and returns only on an error.
func listenOnAll(addresses []string, handle func(*net.TCPConn)) error {
	failed := make(chan error)
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					failed <- err
					return
				}
				go handle(client.(*net.TCPConn))
			}
		}()
	}
	fmt.Println("listening")
	return <-failed
}
