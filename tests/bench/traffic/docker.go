package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

const pingRequest = "GET /_ping HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n\r\n"

// ping times the status line, then reads to the end so that connections do not overlap.
func ping(start time.Time, to io.Writer, from io.Reader) (time.Duration, error) {
	if _, err := io.WriteString(to, pingRequest); err != nil {
		return 0, err
	}
	reply := bufio.NewReader(from)
	status, err := reply.ReadString('\n')
	took := time.Since(start)
	rest, restErr := io.ReadAll(reply)
	if !strings.HasPrefix(status, "HTTP/1.1 200") {
		return 0, errors.Join(fmt.Errorf("Docker's answer was %q", status+string(rest)), err)
	}
	return took, restErr
}

func pingSocket(path string) (time.Duration, error) {
	start := time.Now()
	daemon, err := net.Dial("unix", path)
	if err != nil {
		return 0, err
	}
	defer daemon.Close()
	if err := daemon.SetDeadline(start.Add(patience)); err != nil {
		return 0, err
	}
	return ping(start, daemon, daemon)
}

func pingCommand(command []string) (time.Duration, error) {
	return withProcess(command, ping)
}

// withProcess starts a command, talks to it, closes its input and waits for its end.
func withProcess(
	command []string,
	talk func(start time.Time, stdin io.Writer, stdout io.Reader) (time.Duration, error),
) (time.Duration, error) {
	limit, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	process := exec.CommandContext(limit, command[0], command[1:]...)
	process.Stderr = os.Stderr
	stdin, stdinErr := process.StdinPipe()
	stdout, stdoutErr := process.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := process.Start(); err != nil {
		return 0, err
	}
	took, err := talk(start, stdin, stdout)
	return took, errors.Join(err, stdin.Close(), process.Wait())
}
