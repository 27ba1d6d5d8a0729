package api_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/api"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
)

type echoRoutes struct{}

type echo struct {
	Name   string         `json:"name"`
	Amount payment.Amount `json:"amount"`
}

func (echoRoutes) Routes() []api.Route {
	put := func(_ *api.Request, decode api.Decoder[echo]) (body echo, err error) {
		err = decode(&body)
		return body, err
	}
	list := func(r *api.Request) (api.Page[string], error) {
		var page listing.Page[int]
		if r.URL.Query().Has("some") {
			page = listing.Page[int]{Rows: []int{2, 1}, Next: listing.Cursor{Time: time.UnixMicro(5), ID: 1}}
		}
		return api.PageOf(page, strconv.Itoa), nil
	}
	return []api.Route{
		{Pattern: "PUT /echo", Permission: auth.RegisterOrders, Handler: api.Accepts(http.StatusOK, "The body.", put)},
		{Pattern: "GET /numbers", Permission: auth.Read, Handler: api.Returns(http.StatusOK, "A page.", list)},
	}
}

func TestRefusalsAreProblems(t *testing.T) {
	t.Parallel()
	site := apitest.New(t, pgtest.New(t), echoRoutes{})
	shop := site.As(auth.RoleOrders)
	for _, reply := range []apitest.Reply{
		apitest.NewClient(t, site.URL, "").Get("/numbers").Expect(401, "Authorization: Bearer"),
		apitest.NewClient(t, site.URL, "wrong").Get("/numbers").Expect(401, "unknown or has been revoked"),
		shop.Get("/numbers").Expect(403, "orders role may not search and read"),
		shop.Get("/absent").Expect(404),
		shop.Get("/echo").Expect(405, "only PUT"),
		shop.Send("PUT", "/echo?a=%00", "").Expect(422, "not text"),
		shop.Send("PUT", "/echo", strings.Repeat(" ", 1<<20+1)).Expect(413, "1 MiB"),
	} {
		var problem struct {
			Title, Detail string
			Status        int
		}
		reply.Decode(&problem)
		if reply.Header.Get("Content-Type") != "application/problem+json" || problem.Status != reply.Status || problem.Title == "" || problem.Detail == "" {
			t.Errorf("not a problem: %v %s", reply.Header, reply.Body)
		}
	}
}

func TestReadJSON(t *testing.T) {
	t.Parallel()
	shop := apitest.New(t, pgtest.New(t), echoRoutes{}).As(auth.RoleOrders)
	shop.Send("PUT", "/echo", "").Expect(200, `"amount":null`)
	shop.Send("PUT", "/echo", "\uFEFF"+`{"name":"\\u0000","amount":1.000000000000000001}`).Expect(200, `"\\u0000"`, `"1.000000000000000001"`)
	for body, cause := range map[string]string{
		`{"name":1}`:          "name must be a string",
		`{"nome":""}`:         `unknown field \"nome\"`,
		`{"amount":"1,5"}`:    "not a decimal number",
		`{"name":"a\u0000"}`:  "not text",
		"{\"name\":\"\xff\"}": "not text",
		`{"name":`:            "ends too soon",
		`name=a`:              "not valid JSON at byte 2",
		`[]`:                  "must be a JSON object",
		`{} {}`:               "nothing after it",
	} {
		shop.Send("PUT", "/echo", body).Expect(422, cause)
	}
}

func TestAPageOfAList(t *testing.T) {
	t.Parallel()
	support := apitest.New(t, pgtest.New(t), echoRoutes{}).As(auth.RoleSupport)
	support.Get("/numbers").Expect(200, `{"data":[],"next_cursor":null}`)
	support.Get("/numbers?some").Expect(200, `{"data":["2","1"],"next_cursor":"5_1"}`)
}
