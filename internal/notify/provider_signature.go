package notify

import (
	"bufio"
	"bytes"
	"errors"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// Signature is the scheme in which a destination's requests are signed.
type Signature string

const (
	// StandardSignature is that of Standard Webhooks.
	StandardSignature Signature = "standard"
	// ProviderSignature is that of each event's own provider, for a handler that was written for the provider.
	ProviderSignature Signature = "provider"
)

// errNotAnEvent meets a payment notification that was made before its destination's signature changed.
var errNotAnEvent = fault.New(fault.Invalid, "A destination with the provider's signature takes no payment notifications.")

// noSignerError meets an event of a provider that signs with a private key, at a destination that takes every source.
type noSignerError struct{ error }

func (e noSignerError) Unwrap() error { return e.error }

// isUnfit reports whether a destination can never take the notification that met err.
func isUnfit(err error) bool {
	_, hasNoSigner := errors.AsType[noSignerError](err)
	return hasNoSigner || errors.Is(err, errNotAnEvent)
}

func (e *endpoint) signAsProvider(notification outgoing, at time.Time) (http.Header, error) {
	if !notification.Forwarded {
		return nil, errNotAnEvent
	}
	source := e.sources.Find(notification.Source)
	if source == nil {
		return nil, fault.New(fault.NotFound, "The source %s was removed, and its signature scheme with it. Add it again to send its events.", notification.Source)
	}
	signer, err := signerOf(source, e.secret)
	if err != nil {
		return nil, err
	}
	return signer.SignAgain(provider.Original{
		Request: provider.Request{Header: readHeaders(notification.Headers), Body: notification.Body},
		Key:     notification.EventID, Type: notification.Type, Model: notification.model,
	}, e.secret, at)
}

// signerOf fails if a source's events cannot be signed with secret.
func signerOf(source *sources.Source, secret string) (provider.Signer, error) {
	signer, able := source.Adapter.(provider.Signer)
	if !able {
		return nil, noSignerError{fault.At("signature", fault.New(fault.Invalid, "%s signs with a key that only it has, so the events of %s need the standard signature.", source.Definition.Title, source.Name))}
	}
	if err := source.Adapter.CheckSecret(secret); err != nil {
		return nil, fault.New(fault.Invalid, "The destination's secret cannot sign the events of %s. %s", source.Name, err)
	}
	return signer, nil
}

// Covered returns the sources of which the destination hears.
func (s Settings) Covered(set *sources.Set) []*sources.Source {
	return slices.DeleteFunc(set.All(), func(source *sources.Source) bool {
		return len(s.Sources) > 0 && !slices.Contains(s.Sources, source.Name)
	})
}

// checkSigners refuses a destination that could not be sent the events of a source that it names.
func checkSigners(settings Settings, set *sources.Set, secret string) error {
	if len(settings.Sources) == 0 {
		return nil
	}
	var problems []error
	for _, source := range settings.Covered(set) {
		_, err := signerOf(source, secret)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// eventHeaders returns, for storing, the headers of an event that its provider's handler may rely on.
func eventHeaders(source *sources.Source, header http.Header) []byte {
	if source == nil {
		return nil
	}
	signer, able := source.Adapter.(provider.Signer)
	if !able {
		return nil
	}
	kept := signer.EventHeaders(header)
	maps.DeleteFunc(kept, func(name string, values []string) bool {
		return hasPrefixFold(name, ownPrefix) || slices.Contains(values, HiddenValue)
	})
	var written bytes.Buffer
	_ = kept.Write(&written) // Writing to a buffer cannot fail.
	return written.Bytes()
}

// readHeaders is the inverse of eventHeaders.
func readHeaders(stored []byte) http.Header {
	if len(stored) == 0 {
		return nil
	}
	// What was stored ends with no blank line, so reading it ends in EOF.
	header, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(stored))).ReadMIMEHeader()
	return http.Header(header)
}
