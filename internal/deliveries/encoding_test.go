package deliveries_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/provider"
)

func TestEncodedBodies(t *testing.T) {
	const limit = 50_000
	padded := func(event string, size int) string { return event + strings.Repeat(" ", size-len(event)) }
	eachWithACustomSource(t, map[string]func(*testing.T, inbox){
		"signed-zipped-or-unzipped": func(t *testing.T, in inbox) {
			shop := in.forwardTo()
			in.expectCode(http.StatusOK, zipped(zip(saleA), zip(saleA)))
			in.expectCode(http.StatusOK, zipped(zip(saleB), saleB))
			in.expectCode(http.StatusOK, zipped(saleC, saleC))
			in.post(saleB)
			in.act("replay", 1)
			in.expectDecisions(Applied, Applied, Applied, Repeat)
			in.expectForwarded(shop, saleA, saleB, saleC)
			admin, id := in.As(auth.RoleAdmin), in.history()[1].ID
			admin.Get(fmt.Sprint("/deliveries/", id)).Expect(http.StatusOK, "b@example.com", "shown decompressed")
			admin.Get(fmt.Sprint("/deliveries/", in.history()[3].ID)).Lacks("differs from the first")
			admin.Get(fmt.Sprint("/sources/", in.name, "/edit?sample=", id)).Expect(http.StatusOK, "b@example.com")
			if in.storedBody(1) != zip(saleB) {
				t.Error("the exact bytes are not kept")
			}
			in.erase("cus_b")
			in.Admin.Get(fmt.Sprintf("/deliveries/%d/body", id)).Expect(http.StatusNotFound)
		},
		"the-limit-is-on-the-unzipped-body": func(_ *testing.T, in inbox) {
			fits, over := zip(padded(saleA, limit)), zip(padded(saleB, limit+1))
			in.expectCode(http.StatusOK, zipped(fits, fits))
			in.expectCode(http.StatusRequestEntityTooLarge, zipped(over, over))
			in.expectCode(http.StatusRequestEntityTooLarge, zipped(over, "forged"))
			in.Settle()
			in.expectDecisions(Applied, TooLarge, TooLarge)
		},
		"a-recheck-keeps-the-limit": func(t *testing.T, in inbox) {
			in.name = "added-later"
			bomb := zip(padded(saleB, 100*limit))
			in.expectCode(http.StatusNotFound, zipped(zip(saleA), zip(saleA)))
			in.expectCode(http.StatusNotFound, zipped(bomb, bomb))
			in.configure(secret)
			in.act("recheck", 0)
			in.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/recheck", in.history()[1].ID), "").Expect(http.StatusConflict, "Unzipped, the body is over the limit")
			in.expectCredits("a")
			if request := apptest.Must(GetRequest(t.Context(), in.Pool, in.history()[1].ID))(t); len(request.Content()) > MaxShownBytes+1 {
				t.Errorf("its page unzips %d bytes", len(request.Content()))
			}
		},
		"a-form": func(_ *testing.T, in inbox) {
			form := signedWhole("id=e&type=paid&data%5Bid%5D=ida&data[amount]=10.00&data[currency]=USD&data[customer_email]=ida%2Bshop%40example.com&note=%3Cb%3E+a%3Db")
			form.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
			in.expectCode(http.StatusOK, form)
			in.Settle()
			in.expectEntries(oneCredit)
			address := fmt.Sprint("/deliveries/", in.history()[0].ID)
			in.As(auth.RoleSupport).Get(address).Expect(http.StatusOK, "data[id] = ida", "data[customer_email] = ida+shop@example.com", "note = <b> a=b")
			in.erase("ida+shop@example.com")
			in.Admin.Get(address + "/body").Expect(http.StatusNotFound)
		},
		"what-cannot-be-read-says-why": func(t *testing.T, in inbox) {
			cut, brotli := zip(saleA)[:len(zip(saleA))-4], signedWhole("\x0b\x02")
			brotli.Header.Set("Content-Encoding", "br")
			in.expectCode(http.StatusOK, zipped(cut, cut))
			in.expectCode(http.StatusOK, brotli)
			in.expectCode(http.StatusBadRequest, zipped(cut, saleA))
			in.expectCode(http.StatusOK, signedWhole(zip(saleA)))
			in.expectDecisions(Malformed, Malformed, BadSignature, Malformed)
			if reason := in.history()[3].Reason; !strings.Contains(reason, "has no header Content-Encoding") {
				t.Errorf("gzip that is not declared gave %q", reason)
			}
			if all := in.history(); !strings.Contains(all[0].Reason, "could not be unzipped") || !strings.Contains(all[1].Reason, `"br", and only gzip is read`) {
				t.Errorf("the reasons are %q and %q", all[0].Reason, all[1].Reason)
			}
		},
	}, func(config *app.Config, _ *app.Environment) { config.MaxBodyBytes = limit })
}

func TestUnzippingStopsAtTheLimit(t *testing.T) {
	// Members of a gzip stream follow each other, so this is a gibibyte.
	bomb := strings.Repeat(zip(strings.Repeat("0", 1<<20)), 1024)
	if plain, err := zipped(bomb, "").Unzipped(1000); !errors.Is(err, provider.ErrTooLarge) || cap(plain.Body) > 4000 {
		t.Errorf("it took %d bytes, with the error %v", cap(plain.Body), err)
	}
}
