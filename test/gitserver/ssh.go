package gitserver

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Key is an SSH key pair.
type Key struct {
	// Private is the content of an OpenSSH identity file.
	Private string
	// Public is a line of authorized_keys.
	Public string
}

// NewKey makes a key pair.
func NewKey() (Key, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Key{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return Key{}, err
	}
	sshPublic, err := ssh.NewPublicKey(public)
	if err != nil {
		return Key{}, err
	}
	return Key{Private: string(pem.EncodeToMemory(block)), Public: string(ssh.MarshalAuthorizedKey(sshPublic))}, nil
}

// KnownHosts returns a known_hosts file for this server at address, a host with or without a port.
func (s *Server) KnownHosts(_ context.Context, address string) (string, error) {
	return knownhosts.Line([]string{address}, s.hostKey.PublicKey()) + "\n", nil
}

// ServeSSH serves git over SSH until the listener is closed. Any user name will
// do, with a key that some repository authorizes.
func (s *Server) ServeSSH(listener net.Listener) error {
	config := &ssh.ServerConfig{PublicKeyCallback: s.authenticate}
	config.AddHostKey(s.hostKey)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		go s.serveConnection(conn, config)
	}
}

// clientKey finds the client's key in a connection's permissions.
type clientKey struct{}

func (s *Server) authenticate(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.repositories {
		if p.accepts(key) {
			return &ssh.Permissions{ExtraData: map[any]any{clientKey{}: key}}, nil
		}
	}
	return nil, errors.New("no repository authorizes this key")
}

func (s *Server) serveConnection(conn net.Conn, config *ssh.ServerConfig) {
	defer func() { _ = conn.Close() }()
	client, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	key, _ := client.Permissions.ExtraData[clientKey{}].(ssh.PublicKey)
	for offered := range channels {
		if offered.ChannelType() != "session" {
			_ = offered.Reject(ssh.UnknownChannelType, "only git is served")
		} else if channel, requests, err := offered.Accept(); err == nil {
			go s.serveSession(ctx, channel, requests, key)
		}
	}
}

func (s *Server) serveSession(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, key ssh.PublicKey) {
	defer func() { _ = channel.Close() }()
	for request := range requests {
		var payload struct{ Command string }
		isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(isExec, nil)
		if !isExec {
			continue
		}
		go ssh.DiscardRequests(requests)
		var exit struct{ Status uint32 }
		if err := s.runSSHCommand(ctx, channel, payload.Command, key); err != nil {
			_, _ = fmt.Fprintln(channel.Stderr(), "ERROR:", err)
			exit.Status = 1
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}

var sshCommand = regexp.MustCompile(`^git-(upload-pack|receive-pack) '/?(.+)\.git'$`)

func (s *Server) runSSHCommand(ctx context.Context, channel ssh.Channel, command string, key ssh.PublicKey) error {
	if match := lfsAuthenticateCommand.FindStringSubmatch(command); match != nil {
		return s.authenticateLFS(channel, match[1], match[2], key)
	}
	match := sshCommand.FindStringSubmatch(command)
	if match == nil {
		return errors.New("only git is served")
	}
	service, repository := match[1], match[2]
	if status := s.admit(Access{Repository: repository, SSH: true, Push: service == "receive-pack"}, key); status != http.StatusOK {
		return fmt.Errorf("%s: %s", repository, http.StatusText(status))
	}
	cmd := s.command(ctx, service, s.dir(repository))
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	// With Stdin set to the channel, Run would wait for the client to hang up first.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	return cmd.Run()
}
