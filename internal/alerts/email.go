package alerts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

// EmailName is the name of the e-mail channel.
const EmailName = "E-mail"

const submissionPort = 587

// Email sends plain text through an SMTP server.
type Email struct {
	client *mail.Client
	from   string
	to     []string
}

// NewEmail checks the addresses. server is smtp://user:password@host:port for STARTTLS, smtps://… for TLS from the
// start, or smtp://…?tls=off for a relay on a trusted network. With ?ca=FILE, the server's certificate must
// come from that file's authorities instead of the system's.
func NewEmail(server, from string, to []string) (*Email, error) {
	host, options, err := parseSMTP(server)
	if err != nil {
		return nil, err
	}
	if from == "" || len(to) == 0 {
		return nil, errors.New("it needs a sender and at least one recipient")
	}
	email := &Email{from: from, to: to}
	if _, err := email.letter(Message{}); err != nil {
		return nil, err
	}
	email.client, err = mail.NewClient(host, options...)
	return email, err
}

func parseSMTP(server string) (host string, options []mail.Option, err error) {
	// The parser's own error would repeat the password.
	parsed, err := url.Parse(server)
	if err != nil || parsed.Hostname() == "" {
		parsed = &url.URL{}
	}
	port, authentication := submissionPort, mail.SMTPAuthAutoDiscover
	if file, private := strings.CutPrefix(parsed.RawQuery, "ca="); private {
		authorities, err := readAuthorities(file)
		if err != nil {
			return "", nil, err
		}
		parsed.RawQuery = ""
		options = append(options, mail.WithTLSConfig(&tls.Config{RootCAs: authorities, ServerName: parsed.Hostname(), MinVersion: mail.DefaultTLSMinVersion}))
	}
	switch parsed.Scheme + "?" + parsed.RawQuery {
	case "smtp?":
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	case "smtps?":
		port, options = mail.DefaultPortSSL, append(options, mail.WithSSL())
	case "smtp?tls=off":
		port, authentication, options = mail.DefaultPort, mail.SMTPAuthPlainNoEnc, append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		return "", nil, errors.New("the server must look like smtp://user:password@host:587, smtps://user:password@host or smtp://host?tls=off, " +
			"with special characters in the password percent-encoded")
	}
	if parsed.Port() != "" {
		port, _ = strconv.Atoi(parsed.Port()) // WithPort refuses what is out of range.
	}
	if password, given := parsed.User.Password(); given {
		options = append(options, mail.WithSMTPAuth(authentication), mail.WithUsername(parsed.User.Username()), mail.WithPassword(password))
	}
	return parsed.Hostname(), append(options, mail.WithPort(port), mail.WithTimeout(sendTimeout)), nil
}

func readAuthorities(escapedPath string) (*x509.CertPool, error) {
	path, err := url.PathUnescape(escapedPath)
	if err != nil {
		return nil, fmt.Errorf("the path after ca= is not valid: %w", err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the mail server's certificate authority: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return authorities, nil
}

// Name implements Channel.
func (*Email) Name() string { return EmailName }

// Target implements Channel.
func (e *Email) Target() string { return strings.Join(e.to, ", ") }

// Send implements Channel.
func (e *Email) Send(ctx context.Context, message Message) error {
	letter, err := e.letter(message)
	if err != nil {
		return err
	}
	return e.client.DialAndSendWithContext(ctx, letter)
}

func (e *Email) letter(message Message) (*mail.Msg, error) {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(e.from), letter.To(e.to...)); err != nil {
		return nil, fmt.Errorf("an e-mail address is not valid: %w", err)
	}
	letter.Subject("[Tallyhook] " + message.Title)
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	text := message.Text + "\n\n"
	if message.Cause != "" {
		text += "> " + strings.Join(strings.Fields(message.Cause), " ") + "\n\n"
	}
	letter.SetBodyString(mail.TypeTextPlain, text+message.URL+"\n")
	return letter, nil
}
