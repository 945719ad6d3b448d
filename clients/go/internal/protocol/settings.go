// Package protocol is a reconciler's side of docs/protocol.md. It knows nothing of controller-runtime.
package protocol

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
)

// Settings say how to reach NATS and the indexers. They are those of a Rust reconciler.
type Settings struct {
	// Indexers are addresses, as host and port.
	Indexers         []string
	IndexerCAFile    string
	TokenFile        string
	NATSURL          string
	NATSCAFile       string
	NATSUser         string
	NATSPasswordFile string
}

// ReadSettings reads the KNOCKON_ variables.
func ReadSettings(getenv func(string) string) (Settings, error) {
	s := Settings{
		IndexerCAFile: getenv("KNOCKON_INDEXER_CA_FILE"),
		TokenFile:     getenv("KNOCKON_TOKEN_FILE"),
		NATSURL:       cmp.Or(getenv("KNOCKON_NATS_URL"), "nats://127.0.0.1:4222"),
		NATSCAFile:    getenv("KNOCKON_NATS_CA_FILE"),
	}
	login := "KNOCKON_NATS_"
	if getenv("KNOCKON_NATS_WORK_USER") != "" {
		login += "WORK_"
	}
	s.NATSUser, s.NATSPasswordFile = getenv(login+"USER"), getenv(login+"PASSWORD_FILE")
	if (s.NATSUser == "") != (s.NATSPasswordFile == "") {
		return s, fmt.Errorf("%sUSER and %sPASSWORD_FILE must be set together", login, login)
	}
	for text := range strings.FieldsFuncSeq(getenv("KNOCKON_INDEXER_URL"), func(r rune) bool { return r == ',' }) {
		parsed, err := url.Parse(strings.TrimSpace(text))
		if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
			return s, fmt.Errorf("KNOCKON_INDEXER_URL has %q; expected a URL like https://127.0.0.1:7420", text)
		}
		s.Indexers = append(s.Indexers, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")))
	}
	return s, nil
}

// ReadCredential reads a token or a password. Call it at each use, since the file can be replaced.
func ReadCredential(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}
