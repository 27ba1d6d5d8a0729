package app

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"tallyhook/internal/deliveries"
)

// Config is the server's settings. Each field is a flag and a TALLYHOOK_ variable.
type Config struct {
	Listen         string   `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address to serve on."`
	WebhookListen  string   `placeholder:"ADDR" help:"Serve webhooks on this address only, apart from the dashboard and the API."`
	PublicURL      string   `placeholder:"URL" help:"Where people reach the dashboard, for links in alerts and invitations."`
	WebhookURL     string   `placeholder:"URL" help:"Where providers reach the webhook address, if not at the public URL."`
	TrustedProxies []string `placeholder:"CIDR" help:"Proxies whose X-Forwarded-For and X-Forwarded-Proto headers are trusted."`
	TLSCert        string   `name:"tls-cert" type:"existingfile" placeholder:"FILE" and:"tls" help:"Serve HTTPS with this certificate."`
	TLSKey         string   `name:"tls-key" type:"existingfile" placeholder:"FILE" and:"tls" help:"The certificate's private key."`
	Connections    int32    `name:"database-connections" default:"16" help:"Maximum connections to PostgreSQL, not counting the five reserved for webhooks and the one that listens for jobs."`

	TimeZone       string          `default:"UTC" placeholder:"ZONE" help:"The business time zone, such as Europe/Istanbul."`
	MaxBodyBytes   int64           `default:"1048576" help:"Largest webhook body accepted."`
	RejectedMiB    int64           `name:"rejected-mib" default:"512" help:"Storage for rejected deliveries, in MiB. When it is full, they are counted but not stored."`
	EventRetries   []time.Duration `default:"1s,2s,4s,8s,15s,30s,1m,2m" help:"Delays between attempts to process an event. After the last, it is shown as failed."`
	NotifyRetries  []time.Duration `default:"30s,2m,10m,30m,1h,3h,6h,12h,24h" help:"Delays between attempts to send a notification. After the last, it is marked as failed."`
	SecondApproval []string        `placeholder:"AMOUNT" help:"Above these amounts two admins must approve a mismatch, such as '1000 USD,0.01 BTC'. A bare number covers every other currency."`
	ReconcileGrace time.Duration   `default:"30s" help:"How long a run waits for a payment's webhook that is still being processed."`

	AdminEmail       string `group:"Accounts" placeholder:"ADDRESS" help:"The first admin. Without it, the first start prints a set-up link."`
	AdminPassword    string `group:"Accounts" placeholder:"TEXT" help:"The first admin's password."`
	AdminToken       string `group:"Accounts" placeholder:"TEXT" help:"An admin API token of 32 characters or more, for provisioning."`
	OIDCIssuer       string `group:"Accounts" name:"oidc-issuer" placeholder:"URL" help:"OpenID Connect issuer, for single sign-on."`
	OIDCClientID     string `group:"Accounts" name:"oidc-client-id" placeholder:"TEXT" help:"Client id at the issuer."`
	OIDCClientSecret string `group:"Accounts" name:"oidc-client-secret" placeholder:"TEXT" help:"Client secret at the issuer."`

	PDFFont    string        `group:"Exports" name:"pdf-font" placeholder:"FILE" help:"A TrueType font (.ttf) for PDFs, for scripts other than Latin, Greek, Cyrillic, Armenian and Georgian."`
	ExportWait time.Duration `group:"Exports" default:"20s" help:"How long an export waits for others to finish before it is refused."`

	MonitoringConfig `embed:""`
}

// DefaultConfig returns the settings of a server started with no flags.
func DefaultConfig() (config Config, err error) {
	err = kong.ApplyDefaults(&config)
	return config, err
}

// Limits on settings.
const (
	minConnections = 8
	maxBodyBytes   = deliveries.LargestBody
)

// Check says which setting cannot be used, before anything is started.
func (c *Config) Check() error {
	_, zoneErr := c.zone()
	_, proxiesErr := c.proxies()
	problems := []error{zoneErr, proxiesErr, checkURL("--public-url", &c.PublicURL), checkURL("--webhook-url", &c.WebhookURL)}
	if c.Connections < minConnections {
		problems = append(problems, fmt.Errorf("--database-connections must be at least %d", minConnections))
	}
	if c.MaxBodyBytes < 1 || c.MaxBodyBytes > maxBodyBytes {
		problems = append(problems, fmt.Errorf("--max-body-bytes must be from 1 to %d", maxBodyBytes))
	}
	if c.RejectedMiB < 1 {
		problems = append(problems, errors.New("--rejected-mib must be at least 1"))
	}
	if c.ExportWait <= 0 {
		problems = append(problems, errors.New("--export-wait must be more than zero"))
	}
	return errors.Join(append(problems, c.checkMonitoring())...)
}

func (c *Config) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(c.TimeZone)
	if err != nil || c.TimeZone == "Local" {
		return nil, fmt.Errorf("--time-zone %q is not a zone name such as UTC or Europe/Istanbul", c.TimeZone)
	}
	return zone, nil
}

func (c *Config) proxies() ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for _, text := range c.TrustedProxies {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is not an address or a range such as 10.0.0.0/8", text)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func checkURL(flag string, text *string) error {
	if *text = strings.TrimRight(*text, "/"); *text == "" {
		return nil
	}
	if parsed, err := url.Parse(*text); err != nil || parsed.Host == "" || parsed.Path != "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return fmt.Errorf("%s must be a scheme and a host with no path, such as https://pay.example.com", flag)
	}
	return nil
}

// localURL stands in for the public URL where no request says what that is.
func (c *Config) localURL() string {
	if c.TLSCert != "" {
		return "https://" + Dialable(c.Listen)
	}
	return "http://" + Dialable(c.Listen)
}
