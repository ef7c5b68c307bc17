// The parts of the benchmark that Python is too slow or too jittery for.
// Servers print one line once they listen. Clients print seconds, one measurement a line.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

const usage = `usage: traffic COMMAND
  serve                                 source, sink and echo, on a free loopback port
  relay [-rtt D] [-mbit N] TARGET LISTEN...
                                        forward TCP with a constant delay and bandwidth
  hosts PUBLIC_KEY LISTEN...            SSH servers that take a login and nothing else
  download|upload -n BYTES ADDRESS      time one transfer
  echo -n COUNT ADDRESS                 time small round trips on one stream
  ping-socket -n COUNT PATH             time new connections to Docker, up to the first reply
  ping-command -n COUNT COMMAND...      the same, through a new process each time
  start -n COUNT PLUGIN ARGUMENT...     time a Pulumi plugin from its start to its first answer`

// No measurement takes this long, so a hang becomes an error.
const patience = 2 * time.Minute

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) == 0 {
		return errors.New(usage)
	}
	command := arguments[0]
	flags := flag.NewFlagSet(command, flag.ExitOnError)
	n := flags.Int64("n", 1, "bytes or repetitions")
	rtt := flags.Duration("rtt", 0, "round-trip time")
	mbit := flags.Int64("mbit", 0, "megabits a second each way, or 0 for no limit")
	if err := flags.Parse(arguments[1:]); err != nil {
		return err
	}
	rest := flags.Args()
	switch {
	case command == "serve":
		return serve()
	case len(rest) == 0:
		return errors.New(usage)
	case command == "relay":
		return relay(rest[0], rest[1:], link{*rtt, *mbit})
	case command == "hosts":
		return hosts(rest[0], rest[1:])
	case command == "download":
		return repeat(1, func() (time.Duration, error) { return download(rest[0], *n) })
	case command == "upload":
		return repeat(1, func() (time.Duration, error) { return upload(rest[0], *n) })
	case command == "echo":
		return echo(rest[0], *n)
	case command == "ping-socket":
		return repeat(*n, func() (time.Duration, error) { return pingSocket(rest[0]) })
	case command == "ping-command":
		return repeat(*n, func() (time.Duration, error) { return pingCommand(rest) })
	case command == "start":
		return repeat(*n, func() (time.Duration, error) { return startPlugin(rest) })
	}
	return errors.New(usage)
}

// repeat prints only at the end, so that the reader does not wake up during a measurement.
func repeat(count int64, measure func() (time.Duration, error)) error {
	var lines []byte
	for range count {
		took, err := measure()
		if err != nil {
			return err
		}
		lines = fmt.Appendln(lines, took.Seconds())
	}
	_, err := os.Stdout.Write(lines)
	return err
}
