package main

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"
)

// hosts plays an SSH server on each address, which takes one key and runs nothing. A real sshd
// forks for each login, so thousands at once would overload it and fail for true reasons.
func hosts(authorizedKey string, addresses []string) error {
	config, err := serverConfig(authorizedKey)
	if err != nil {
		return err
	}
	return listenOnAll(addresses, func(client *net.TCPConn) {
		defer client.Close()
		_, channels, requests, err := ssh.NewServerConn(client, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for channel := range channels {
			channel.Reject(ssh.Prohibited, "this host only takes logins")
		}
	})
}

func serverConfig(authorizedKey string) (*ssh.ServerConfig, error) {
	authorized, _, _, _, err := ssh.ParseAuthorizedKey([]byte(authorizedKey))
	if err != nil {
		return nil, err
	}
	hostKey, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(noise(ed25519.SeedSize)))
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !bytes.Equal(key.Marshal(), authorized.Marshal()) {
				return nil, errors.New("not the authorized key")
			}
			return nil, nil
		},
	}
	config.AddHostKey(hostKey)
	return config, nil
}
