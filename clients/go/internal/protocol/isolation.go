package protocol

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
)

const (
	pingServers = "$SYS.REQ.ACCOUNT.PING.STATZ"
	roundsAlone = 4
	// A new connection may lead to the same server. After so many, there is probably no other.
	quickAttempts = 10
)

// leaveIsolatedServers reconnects whenever the server is the only one of its cluster to answer.
// Such a server keeps its clients, and has no work for them.
func leaveIsolatedServers(ctx context.Context, conn *nats.Conn, log logr.Logger) {
	inbox, answers := conn.NewInbox(), make(chan *nats.Msg, 64)
	if _, err := conn.ChanSubscribe(inbox, answers); err != nil {
		log.Error(err, "Cannot check whether the NATS server is cut off")
	}
	var rounds isolation
	for {
		server := conn.ConnectedServerId()
		if conn.ConnectedClusterName() != "" {
			_ = conn.PublishRequest(pingServers, inbox, []byte(`{"include_unused":true}`))
		}
		if !Pause(ctx, time.Second) {
			return
		}
		var answered []string
		for len(answers) > 0 {
			var answer struct{ Server struct{ ID string } }
			if json.Unmarshal((<-answers).Data, &answer) == nil {
				answered = append(answered, answer.Server.ID)
			}
		}
		if rounds.shouldLeave(server, answered) {
			log.Info("This NATS server reaches no other; leaving it", "server", conn.ConnectedServerName())
			_ = conn.ForceReconnect()
		}
	}
}

// isolation counts the rounds in which a server has answered since any other did.
type isolation struct {
	server string
	rounds int
}

func (i *isolation) shouldLeave(server string, answered []string) bool {
	if i.server != server {
		*i = isolation{server: server}
	}
	// Silence shows nothing: the user may lack the permission to ask.
	if len(answered) == 0 {
		return false
	}
	i.rounds++
	if slices.ContainsFunc(answered, func(id string) bool { return id != server }) {
		i.rounds = 0
	}
	attempts := i.rounds - roundsAlone
	return attempts >= 0 && (attempts < quickAttempts || attempts%quickAttempts == 0)
}
