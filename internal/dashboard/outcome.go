package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates/kit"
)

const (
	flashCookie = "tallyhook_flash"
	// liveHeader marks the script's refresh of a live region.
	liveHeader    = "Tallyhook-Live"
	maxFlashBytes = 1200
)

// outcome is how an action ends: the page that it leads to, and what that page reports.
type outcome struct {
	address string
	flash   kit.Flash
}

func (o outcome) String() string {
	return strings.Join([]string{o.address, string(o.flash.Tone), o.flash.Secret, o.flash.Message}, "\x00")
}

func parseOutcome(text string) outcome {
	var parts [4]string
	copy(parts[:], strings.SplitN(text, "\x00", len(parts)))
	return outcome{address: parts[0], flash: kit.Flash{Tone: kit.Tone(parts[1]), Secret: parts[2], Message: parts[3]}}
}

// Redirect sends the browser to another page.
func (r *Request) Redirect(address string) error {
	// A page that leads on to another hands on the refusal that it was to show.
	return r.conclude(outcome{address, r.kept.flash()})
}

// Done ends an action: it leads to address, which reports what was done.
func (r *Request) Done(address, format string, args ...any) error {
	return r.Reveal(address, "", format, args...)
}

// Reveal is Done with a new secret of up to 500 bytes, which is shown once, to be copied.
func (r *Request) Reveal(address, secret, format string, args ...any) error {
	return r.conclude(outcome{address, kit.Flash{Tone: kit.Good, Message: fmt.Sprintf(format, args...), Secret: secret}})
}

// Inform ends an action that neither failed nor changed anything: it leads to address, which shows message.
func (r *Request) Inform(address, message string) error {
	return r.conclude(outcome{address, kit.Flash{Tone: kit.Info, Message: message}})
}

// Refuse leads to address, which shows the message of err. If the posted form is on that page, it holds
// what was typed, and the message stands beside its field. An error that is not a fault is returned as it is.
func (r *Request) Refuse(address string, err error) error {
	if fault.KindOf(err) == fault.Internal {
		return err
	}
	message := fault.Message(err)
	kept := keptForm{refusal: refusal{Status: http.StatusOK, Field: fault.FieldOf(err), Message: message}, Sent: r.sentForm()}
	if len(kept.Sent.Typed) > 0 && !r.Principal.IsZero() && r.answerAt(address, kept) {
		return nil
	}
	return r.conclude(outcome{address, kit.Flash{Tone: kit.Bad, Message: message}})
}

func (r *Request) conclude(end outcome) error {
	if len(end.flash.Message) > maxFlashBytes {
		end.flash.Message = strings.ToValidUTF8(end.flash.Message[:maxFlashBytes], "") + "…"
	}
	if end.flash.Message != "" {
		err := r.shell.config.Accounts.Cookies().Set(r.Writer, r.Request, flashCookie, outcome{flash: end.flash}.String(), time.Minute)
		if err != nil {
			return err
		}
	}
	if r.Method == http.MethodPost && end.flash.Tone != kit.Bad {
		r.forgetKept()
	}
	r.outcome = end
	r.seeOther(end.address)
	return nil
}

// seeOther is not http.Redirect, which tidies the path and so could turn a checked address into another.
func (r *Request) seeOther(address string) {
	r.Writer.Header().Set("Location", address)
	r.Writer.WriteHeader(http.StatusSeeOther)
}

func (r *Request) takeFlash() kit.Flash {
	cookies := r.shell.config.Accounts.Cookies()
	text := cookies.Get(r.Request, flashCookie)
	if text == "" || r.Header.Get(liveHeader) != "" {
		return kit.Flash{}
	}
	cookies.Clear(r.Writer, r.Request, flashCookie)
	return parseOutcome(text).flash
}

// handleOnce runs handler, unless this very form has just been sent: then it answers as it did the first time.
func (r *Request) handleOnce(handler func(*Request) error) error {
	config, form := r.shell.config, r.fingerprint()
	earlier, err := config.Accounts.ClaimForm(r.Context(), form)
	if err != nil {
		return err
	}
	if earlier != "" {
		return r.conclude(parseOutcome(earlier))
	}
	// At the second click the browser drops the first request, which must finish all the same.
	r.Request = r.WithContext(context.WithoutCancel(r.Context()))
	defer func() {
		var answer string
		if r.outcome.address != "" && r.outcome.flash.Tone != kit.Bad {
			answer = r.outcome.String()
		}
		if err := config.Accounts.SettleForm(r.Context(), form, answer); err != nil {
			config.Log.WarnContext(r.Context(), "a form's outcome was not kept", "error", err)
		}
	}()
	return handler(r)
}

// fingerprint covers the values too, since going back and changing a form keeps its once field.
func (r *Request) fingerprint() string {
	uploads := map[string]string{}
	if r.MultipartForm != nil {
		for field, files := range r.MultipartForm.File {
			uploads[field] = fmt.Sprint(files[0].Filename, " ", files[0].Size)
		}
	}
	return fmt.Sprintln(r.Principal.UserID, r.URL.RequestURI(), r.PostForm.Encode(), uploads)
}
