package knockon

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/go/internal/declare"
	"knockon.dev/go/internal/protocol"
)

// The values of KNOCKON_DECLARE.
const (
	declarePrint = "print"
	declareApply = "apply"
)

// settings are what the environment says.
type settings struct {
	protocol.Settings
	declare  string
	audit    bool
	revision string
	account  declare.Account
	watcher  declare.Account
}

func readSettings(getenv func(string) string, name string) (settings, error) {
	if name == "" {
		return settings{}, errors.New(`knockon.NewManager needs the option knockon.Name("…")`)
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return settings{}, fmt.Errorf("knockon.Name(%q): use at most 63 lower-case letters, digits and inner hyphens", name)
	}
	s := settings{
		declare:  getenv("KNOCKON_DECLARE"),
		revision: cmp.Or(getenv("KNOCKON_REVISION"), builtRevision()),
		account: declare.Account{
			Namespace: cmp.Or(getenv("KNOCKON_NAMESPACE"), "knockon"),
			Name:      cmp.Or(getenv("KNOCKON_SERVICE_ACCOUNT"), "knockon-"+name),
		},
		watcher: declare.Account{Namespace: cmp.Or(getenv("KNOCKON_WATCHER_NAMESPACE"), "knockon"), Name: "knockon-watcher"},
	}
	if namespace, account, found := strings.Cut(s.account.Name, "/"); found {
		s.account = declare.Account{Namespace: namespace, Name: account}
	}
	if len(validation.IsDNS1123Label(s.account.Namespace))+len(validation.IsDNS1123Subdomain(s.account.Name)) > 0 {
		return s, fmt.Errorf("KNOCKON_NAMESPACE and KNOCKON_SERVICE_ACCOUNT give %q, which is no ServiceAccount", s.account.Namespace+"/"+s.account.Name)
	}
	if s.declare != "" && s.declare != declarePrint && s.declare != declareApply {
		return s, fmt.Errorf("KNOCKON_DECLARE is %q; expected print or apply", s.declare)
	}
	var err error
	if s.audit, err = strconv.ParseBool(cmp.Or(getenv("KNOCKON_AUDIT"), "0")); err != nil {
		return s, fmt.Errorf("KNOCKON_AUDIT is %q; expected 1 or 0", getenv("KNOCKON_AUDIT"))
	}
	if s.Settings, err = protocol.ReadSettings(getenv); err == nil && len(s.Indexers) == 0 && s.declare != declarePrint {
		err = errors.New("KNOCKON_INDEXER_URL names no indexer")
	}
	return s, err
}

// builtRevision is the main module's version and commit.
func builtRevision() string {
	info, found := debug.ReadBuildInfo()
	if !found {
		return "(devel)"
	}
	revision := cmp.Or(info.Main.Version, "(devel)")
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			revision += fmt.Sprintf(" %.12s", setting.Value)
		}
	}
	return revision
}

// build tells apart executables that state one revision.
var build = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%s:%.8x", runtime.GOARCH, digest.Sum(nil)), err
})
