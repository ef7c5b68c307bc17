package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A gRPC frame that holds an empty message: no compression, and a length of zero.
var emptyMessage = make([]byte, 5)

// startPlugin does what the engine does: it reads the port, connects, and calls GetPluginInfo.
func startPlugin(command []string) (time.Duration, error) {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	client := http.Client{Transport: transport, Timeout: patience}
	return withProcess(command, func(start time.Time, _ io.Writer, stdout io.Reader) (time.Duration, error) {
		defer client.CloseIdleConnections()
		var port int
		if _, err := fmt.Fscanln(stdout, &port); err != nil {
			return 0, fmt.Errorf("the plugin announced no port: %w", err)
		}
		url := fmt.Sprintf("http://127.0.0.1:%d/pulumirpc.ResourceProvider/GetPluginInfo", port)
		reply, err := client.Post(url, "application/grpc", bytes.NewReader(emptyMessage))
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		if _, err := io.Copy(io.Discard, reply.Body); err != nil {
			return 0, err
		}
		if reply.Trailer.Get("Grpc-Status") != "0" {
			return 0, fmt.Errorf("GetPluginInfo failed: %v %v", reply.Header, reply.Trailer)
		}
		return time.Since(start), nil
	})
}
