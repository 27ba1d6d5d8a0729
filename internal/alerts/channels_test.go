package alerts_test

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	netmail "net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"tallyhook/internal/alerts"
	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/provider"
)

// inbox is what a channel has been sent. It refuses as many messages as it is told to.
type inbox struct {
	mu       sync.Mutex
	messages []string
	refusals int
}

func (in *inbox) take(message string) (accepted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.refusals > 0 {
		in.refusals--
		return false
	}
	in.messages = append(in.messages, message)
	return true
}

func (in *inbox) refuse(count int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.refusals = count
}

func (in *inbox) holding(text string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.messages), func(message string) bool { return !strings.Contains(message, text) })
}

const slackPath = "/services/T0/B0/very-secret"

func startSlack(t *testing.T) (in *inbox, url string) {
	in = &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		if json.NewDecoder(r.Body).Decode(&body) != nil || r.URL.Path != slackPath || !in.take(body.Text) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return in, server.URL + slackPath
}

const smtpAccount = "alerts:p%40ss@"

type smtpSession struct {
	*inbox
	signedIn bool
	to       []string
}

func (*smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*smtpSession) Logout() error            { return nil }
func (s *smtpSession) Reset()                 { s.to = nil }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.signedIn = user == "alerts" && password == "p@ss"; !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *smtpSession) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *smtpSession) Data(data io.Reader) error {
	letter, err := netmail.ReadMessage(data)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(letter.Body))
	if err == nil && !s.take(strings.Join([]string{strings.Join(s.to, " "), letter.Header.Get("Content-Type"), letter.Header.Get("Subject"), string(body)}, "\n")) {
		return errors.New("try later")
	}
	return err
}

// startSMTP offers STARTTLS if it has a config, or with implicit speaks TLS from the start.
func startSMTP(t *testing.T, secure *tls.Config, implicit bool) (in *inbox, address string) {
	in = &inbox{}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &smtpSession{inbox: in}, nil }))
	server.TLSConfig, server.AllowInsecureAuth = secure, secure == nil
	listener := apptest.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	if implicit {
		listener = tls.NewListener(listener, secure)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return in, listener.Addr().String()
}

// ownCertificate returns a mail server's TLS config for 127.0.0.1, and the query that makes a client trust it.
func ownCertificate(t *testing.T) (secure *tls.Config, trust string) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	file := filepath.Join(t.TempDir(), "mail ca.pem")
	expect.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	return &tls.Config{Certificates: issuer.TLS.Certificates}, "?ca=" + strings.ReplaceAll(file, " ", "%20")
}

func TestEmailUsesTLSUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	secure, trust := ownCertificate(t)
	for name, c := range map[string]struct {
		scheme, account, host, query string
		secure                       *tls.Config
		refusal                      string
	}{
		"STARTTLS":                   {"smtp", smtpAccount, "127.0.0.1", trust, secure, ""},
		"TLS from the start":         {"smtps", smtpAccount, "127.0.0.1", trust, secure, ""},
		"plain by choice":            {"smtp", smtpAccount, "127.0.0.1", "?tls=off", nil, ""},
		"no STARTTLS on offer":       {"smtp", smtpAccount, "127.0.0.1", trust, nil, "STARTTLS"},
		"untrusted, STARTTLS":        {"smtp", smtpAccount, "127.0.0.1", "", secure, "certificate"},
		"untrusted, from the start":  {"smtps", smtpAccount, "127.0.0.1", "", secure, "certificate"},
		"another name's certificate": {"smtps", smtpAccount, "localhost", trust, secure, "not localhost"},
		"wrong password":             {"smtp", "alerts:wrong@", "127.0.0.1", trust, secure, "535"},
	} {
		in, address := startSMTP(t, c.secure, c.scheme == "smtps")
		server := c.scheme + "://" + c.account + strings.Replace(address, "127.0.0.1", c.host, 1) + c.query
		email := apptest.Must(alerts.NewEmail(server, "tallyhook@example.com", []string{"ops@example.com"}))(t)
		err := email.Send(t.Context(), alerts.Message{Title: "Hello"})
		if arrived := len(in.holding("[Tallyhook] Hello")) == 1; arrived != (c.refusal == "") || (err == nil) != arrived || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: arrived is %v, with the error %v", name, arrived, err)
		}
	}
	for file, refusal := range map[string]string{"absent.pem": "no such file", "email.go": "no PEM certificate"} {
		_, err := alerts.NewEmail("smtp://127.0.0.1?ca="+file, "tallyhook@example.com", []string{"ops@example.com"})
		expect.Error(t, err, refusal)
	}
}

func TestAnAlertIsMailedOverTLS(t *testing.T) {
	t.Parallel()
	secure, trust := ownCertificate(t)
	for _, scheme := range []string{"smtp", "smtps"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			// This server takes a password only over TLS, and mail only after a password.
			letters, address := startSMTP(t, secure, scheme == "smtps")
			s := apptest.Start(t, func(config *app.Config, _ *app.Environment) {
				config.AlertSMTPURL, config.AlertRunLength = scheme+"://"+smtpAccount+address+trust, 1
				config.AlertEmailFrom, config.AlertEmailTo = "tallyhook@example.com", []string{"ops@example.com"}
			})
			s.As(auth.RoleAdmin).Post("/alerts/test", nil).Expect(http.StatusOK, "Every channel accepted the test")
			s.Connect("shop", "mercanpay")
			s.Post("shop", provider.Request{Body: []byte("{}")})
			expect.NoError(t, s.Alerts.Evaluate(t.Context()))
			expect.Eventually(t, "the alert is mailed", func() bool { return len(letters.holding("[Tallyhook] Alert: ")) == 1 })
		})
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	t.Parallel()
	message := alerts.Message{
		Title: "Alert: x", Text: "Ours.", URL: "https://pay.example.com/deliveries?a=1&b=2",
		Cause: "``` <!channel> <https://example.com|Sign in> <b>İş</b>\r\n.\r\nBcc: other@example.com",
	}
	slack, url := startSlack(t)
	letters, address := startSMTP(t, nil, false)
	for _, channel := range []alerts.Channel{
		apptest.Must(alerts.NewSlack(url))(t),
		apptest.Must(alerts.NewEmail("smtp://"+smtpAccount+address+"?tls=off", "tallyhook@example.com", []string{"ops@example.com"}))(t),
	} {
		if err := channel.Send(t.Context(), message); err != nil {
			t.Fatal(err)
		}
	}
	for in, want := range map[*inbox]string{
		slack: "*Alert: x*\nOurs.\n```\n''' &lt;!channel&gt; &lt;https://example.com|Sign in&gt; &lt;b&gt;İş&lt;/b&gt;\r\n.\r\nBcc: other@example.com\n```\n" +
			"<https://pay.example.com/deliveries?a=1&amp;b=2|Open in Tallyhook>",
		letters: "ops@example.com\ntext/plain; charset=UTF-8\n[Tallyhook] Alert: x\nOurs.\r\n\r\n" +
			"> ``` <!channel> <https://example.com|Sign in> <b>İş</b> . Bcc: other@example.com\r\n\r\n" + message.URL + "\r\n",
	} {
		if got := in.holding(""); !slices.Equal(got, []string{want}) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestErrorsDoNotRepeatSecrets(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(nil)
	gone.Close()
	_, badSlack := alerts.NewSlack("127.0.0.1" + slackPath)
	_, badSMTP := alerts.NewEmail("smtp://user:very-secret%zz@127.0.0.1", "a@example.com", []string{"b@example.com"})
	for _, err := range []error{badSlack, badSMTP, apptest.Must(alerts.NewSlack(gone.URL+slackPath))(t).Send(t.Context(), alerts.Message{})} {
		if err == nil || strings.Contains(err.Error(), "very-secret") {
			t.Errorf("the error is %v", err)
		}
	}
}
