// Package e2e runs controller-runtime operators on a real Knockon, which `just go` builds first.
package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The system that all tests share.
var (
	directory string
	cluster   *rest.Config
	api       client.Client
)

func TestMain(m *testing.M) {
	if namespace := os.Getenv("TWIN_NAMESPACE"); namespace != "" {
		ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
		if err := runTwin(namespace); err != nil {
			panic(err)
		}
		return
	}
	ctrl.SetLogger(logr.Discard())
	directory = must(os.MkdirTemp("", "knockon-go-"))
	defer os.RemoveAll(directory)
	defer startCollector()()
	defer up()()
	installWidgets(context.Background())
	m.Run()
}

func built(program string) string {
	return filepath.Join(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), "../../target"), "debug", program)
}

// up starts `knockon up` on a sandbox, and loads its env as a user would.
func up() (stop func()) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KNOCKON_") && name != "KNOCKON_CACHE_DIR" {
			os.Unsetenv(name)
		}
	}
	cmd := exec.Command(built("knockon"), "up", "--dir", directory, "--operators", "example", "--replicas", "example=0")
	var notes bytes.Buffer
	cmd.Stderr, cmd.SysProcAttr = &notes, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		panic(fmt.Errorf("%w; run these tests with `just go`", err))
	}
	for !strings.HasPrefix(lines.Text(), "ready") {
		if !lines.Scan() {
			panic(fmt.Sprint("knockon up ended: ", cmd.Wait(), "\n", notes.String()))
		}
	}

	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(directory, "env"))))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		os.Setenv(name, strings.Trim(value, "'"))
	}
	os.Setenv("KNOCKON_DECLARE", "apply")
	cluster = must(clientcmd.BuildConfigFromFlags("", filepath.Join(directory, "kubeconfig")))
	cluster.QPS = -1
	api = must(client.New(cluster, client.Options{Scheme: scheme}))
	return func() {
		cmd.Process.Signal(syscall.SIGTERM)
		cmd.Wait()
	}
}

// signal reaches a process of that system.
func (w *world) signal(process string, signal syscall.Signal) {
	text := must(os.ReadFile(filepath.Join(directory, "pids", process)))
	w.signalID(must(strconv.Atoi(strings.TrimSpace(string(text)))), signal)
}

// signalID sends a signal. SIGSTOP reaches one thread and only then the others, so it waits for all.
func (w *world) signalID(pid int, signal syscall.Signal) {
	w.check(syscall.Kill(pid, signal))
	if signal != syscall.SIGSTOP {
		return
	}
	w.eventually("every thread to stop", func() bool {
		threads := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			stat, _ := os.ReadFile(thread)
			return !bytes.Contains(stat, []byte(") T "))
		})
	})
}

// knockon returns what a command prints, also if it fails.
func (w *world) knockon(args ...string) string {
	output, _ := exec.Command(built("knockon"), append(args, "-n", w.namespace)...).CombinedOutput()
	return string(output)
}

// prints waits until a command's output has this text, and returns the output.
func (w *world) prints(text string, args ...string) (output string) {
	w.Helper()
	defer func() { fmt.Fprintln(&w.log, args, "printed", output) }()
	w.eventually(fmt.Sprint(args, " to print ", text), func() bool {
		output = w.knockon(args...)
		return strings.Contains(output, text)
	})
	return output
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
