package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
)

// printed is what KNOCKON_DECLARE=print gives where there is no Knockon to join.
func (w *world) printed(o operator) []byte {
	o.env = map[string]string{"KNOCKON_DECLARE": "print", "KNOCKON_INDEXER_URL": "", "KNOCKON_SERVICE_ACCOUNT": w.namespace + "/own"}
	file, stdout := must(os.CreateTemp(w.TempDir(), "")), os.Stdout
	os.Stdout = file
	err := w.build(o).Start(w.Context())
	os.Stdout = stdout
	w.check(err)
	return must(os.ReadFile(file.Name()))
}

// It replaces standard output, and so runs alone.
func TestAReplicaIsUnreadyUntilWhatItPrintsIsApplied(t *testing.T) {
	w := newWorld(t, leading)
	w.widget("a", "")
	w.configMap("a", "1")
	w.apply(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "own"}})
	// Informers need no more than this.
	w.apply(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"", widgetVersion.Group}, Resources: []string{"widgets", "configmaps"}, Verbs: []string{"list", "watch"}},
	}})
	w.apply(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "own"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "own"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: w.namespace, Name: "own"}},
	})
	earlier, current := operator{reconcile: saySpec}, operator{build: watchConfigMaps, reconcile: sayInput}
	manifests := [][]byte{w.printed(earlier), w.printed(current)}
	equal(w, "runs while printing", w.runs, runs{})

	address := w.freeAddress()
	current.env = map[string]string{"KNOCKON_DECLARE": ""}
	current.options = func(o *ctrl.Options) { o.HealthProbeBindAddress = address.String() }
	w.start(current)
	readiness := func(text string) {
		w.Helper()
		w.eventually("/readyz to say "+text, func() bool {
			response := must(http.Get(fmt.Sprintf("http://%s/readyz/knockon", address)))
			defer response.Body.Close()
			return strings.Contains(string(must(io.ReadAll(response.Body))), text)
		})
	}
	readiness("is missing")
	w.applyAll(manifests[0])
	readiness("lacks the input configmaps")
	w.logs("KNOCKON_DECLARE=print")
	w.applyAll(manifests[1])
	w.ran(runs{"a": 1})
	w.says("a", "1")
	equal(w, "the status of /readyz", must(http.Head(fmt.Sprintf("http://%s/readyz", address))).StatusCode, http.StatusOK)
}
