package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
)

const runAsProgram = "RUN_AS_TALLYHOOK"

// TestMain lets the test binary stand in for the program, so that tests can run it as a real process.
func TestMain(m *testing.M) {
	if os.Getenv(runAsProgram) != "" {
		main()
		return
	}
	m.Run()
}

func program(t testing.TB, args ...string) *exec.Cmd {
	// The process outlives the test's context, so that clean-up can stop it gently.
	command := exec.CommandContext(context.WithoutCancel(t.Context()), apptest.Must(os.Executable())(t), args...)
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), runAsProgram+"=1", "DATABASE_URL=", "TALLYHOOK_DATABASE_URL=", "TALLYHOOK_ADMIN_TOKEN="+apptest.AdminToken)
	return command
}

func expectRun(t *testing.T, succeeds bool, want string, args ...string) string {
	t.Helper()
	output, err := program(t, args...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(output), want) {
		t.Fatalf("tallyhook %q: %v, without %q:\n%s", args, err, want, output)
	}
	return string(output)
}

type process struct {
	*exec.Cmd
	url    string
	output *bufio.Scanner
}

func serve(t testing.TB, dataDir string, args ...string) process {
	t.Helper()
	p := process{Cmd: program(t, append([]string{"serve", "--listen=127.0.0.1:0", "--log-level=warn", "--data-dir=" + dataDir}, args...)...)}
	p.output, p.Stderr = bufio.NewScanner(apptest.Must(p.StdoutPipe())(t)), os.Stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.stop(syscall.SIGTERM) })
	p.output.Scan()
	var found bool
	if p.url, found = strings.CutPrefix(p.output.Text(), "Tallyhook is running at "); !found {
		t.Fatalf("the server said %q", p.output.Text())
	}
	return p
}

func (p process) stop(signal os.Signal) error { return errors.Join(p.Process.Signal(signal), p.Wait()) }

func TestALifeOfAServerWithItsPrivateDatabase(t *testing.T) {
	dataDir := t.TempDir()
	server := serve(t, dataDir)
	server.output.Scan()
	server.output.Scan()
	dashboardtest.NewVisitor(t, "").Get(strings.TrimSpace(server.output.Text())).Expect(http.StatusOK, "Create the first admin")
	expectRun(t, true, "200", "health", "--listen="+strings.TrimPrefix(server.url, "http://"))
	expectRun(t, false, "another copy", "serve", "--listen=127.0.0.1:0", "--data-dir="+dataDir)

	apitest.NewClient(t, server.url, apptest.AdminToken).
		Send(http.MethodPut, "/sources/shop", `{"provider":"stripe","secrets":["whsec_1"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
	expectRun(t, false, "400 Bad Request: bad_signature", "send", server.url+"/webhooks/shop", "--provider=stripe", "--secret=whsec_2")
	expectRun(t, true, "200 OK", "send", server.url+"/webhooks/shop", "--provider=stripe", "--secret=whsec_1", "--amount=12.30")
	if err := server.stop(syscall.SIGKILL); err == nil {
		t.Fatal("the server survived being killed")
	}

	expectCredit := func(p process) {
		t.Helper()
		admin := apitest.NewClient(t, p.url, apptest.AdminToken)
		expect.Eventually(t, "the credit is listed", func() bool { return strings.Contains(admin.Get("/credits").Body, `"12.30"`) })
	}
	free := apptest.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	webhooks := fmt.Sprint(free.Addr())
	_ = free.Close()
	server = serve(t, dataDir, "--webhook-listen="+webhooks)
	expectCredit(server)
	expectRun(t, true, "200 OK", "send", "http://"+webhooks+"/webhooks/shop", "--provider=stripe", "--secret=whsec_1", "--ping")
	expectRun(t, false, "another address", "send", server.url+"/webhooks/shop", "--provider=stripe", "--secret=whsec_1")
	dashboardtest.NewVisitor(t, "http://"+webhooks).Get("/login").Expect(http.StatusNotFound)

	words := strings.Fields(expectRun(t, true, "password", "reset-admin", "admin@example.com", "--data-dir="+dataDir))
	dashboardtest.NewVisitor(t, server.url).SignIn("admin@example.com", words[len(words)-1])

	backup, restored := filepath.Join(t.TempDir(), "backup.dump"), t.TempDir()
	expectRun(t, true, "Wrote", "backup", backup, "--data-dir="+dataDir)
	if err := server.stop(syscall.SIGTERM); err != nil {
		t.Fatalf("SIGTERM: %v", err)
	}
	if _, err := os.Stat(filepath.Join(dataDir, "postgres", "postmaster.pid")); err == nil {
		t.Error("the private database outlived the server")
	}
	expectRun(t, true, "Restored", "restore", backup, "--data-dir="+restored)
	expectRun(t, true, "Credits: 1.", "verify", "--data-dir="+restored)
	expectRun(t, false, "TALLYHOOK_SECRET_KEY", "serve", "--listen=127.0.0.1:0", "--data-dir="+restored)
	key := apptest.Must(os.ReadFile(filepath.Join(dataDir, "secret.key")))(t)
	expectCredit(serve(t, restored, "--secret-key="+string(key)))
}
