package alerts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// SlackName is the name of the Slack channel.
const SlackName = "Slack"

// Slack posts to an incoming webhook of Slack, or of anything that takes its format.
type Slack struct {
	// url is a secret: whoever has it can post.
	url    *url.URL
	client *http.Client
}

// NewSlack checks the webhook's address.
func NewSlack(address string) (*Slack, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("it must be a full http or https address")
	}
	// A followed redirect would turn the POST into a GET, and lose the message under a 200.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Slack{url: parsed, client: client}, nil
}

// Name implements Channel.
func (*Slack) Name() string { return SlackName }

// Target implements Channel.
func (s *Slack) Target() string { return s.url.Host }

// Send implements Channel.
func (s *Slack) Send(ctx context.Context, message Message) error {
	body, err := json.Marshal(struct {
		Text string `json:"text"`
	}{slackText(message)})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// slackText escapes the characters that make links and mentions, and fences in the cause, where no other markup applies.
func slackText(message Message) string {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'").Replace
	text := "*" + escape(message.Title) + "*\n" + escape(message.Text)
	if message.Cause != "" {
		text += "\n```\n" + escape(message.Cause) + "\n```"
	}
	return text + "\n<" + escape(message.URL) + "|Open in Tallyhook>"
}
