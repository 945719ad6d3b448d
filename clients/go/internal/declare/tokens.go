package declare

import (
	"context"
	"fmt"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"knockon.dev/go/internal/protocol"
)

const (
	audience = "knockon.dev"
	// The API server's tokens last an hour.
	renewAfter = 10 * time.Minute
)

// Tokens reads a file or, without one, asks the API server, as an administrator may.
type Tokens struct {
	File string
	API  client.Client

	mu          sync.Mutex
	requested   string
	requestedAt time.Time
}

// Token is of the ServiceAccount that the operator's stored declaration names.
func (t *Tokens) Token(ctx context.Context, operator string) (string, error) {
	if t.File != "" {
		token, err := protocol.ReadCredential(t.File)
		if err != nil {
			return "", fmt.Errorf("a token: %w", err)
		}
		return token, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.requested == "" || time.Since(t.requestedAt) > renewAfter {
		token, err := t.request(ctx, operator)
		if err != nil {
			return "", err
		}
		t.requested, t.requestedAt = token, time.Now()
	}
	return t.requested, nil
}

func (t *Tokens) request(ctx context.Context, operator string) (string, error) {
	stored := &unstructured.Unstructured{Object: named(APIVersion, "OperatorInputs", operator)}
	err := t.API.Get(ctx, client.ObjectKey{Name: operator}, stored)
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("%w: the OperatorInputs %q is missing", protocol.ErrUndeclared, operator)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	if err == nil {
		names, _, _ := unstructured.NestedStringMap(stored.Object, "spec", "serviceAccount")
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: names["namespace"], Name: names["name"]}}
		err = t.API.SubResource("token").Create(ctx, account, request)
	}
	if err != nil {
		return "", fmt.Errorf("a token: KNOCKON_TOKEN_FILE is not set, and asking the API server failed: %w", err)
	}
	return request.Status.Token, nil
}

// Forget drops a requested token, which may be of a ServiceAccount that has been replaced.
func (t *Tokens) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requested = ""
}
