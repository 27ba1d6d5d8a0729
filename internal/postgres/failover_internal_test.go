package postgres

import (
	"fmt"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestThePrimaryIsTriedFirstAndWithTLSFirst(t *testing.T) {
	config, err := pgx.ParseConfig("postgres://shop@127.0.0.1:1,localhost:2/shop?sslmode=prefer")
	if err != nil {
		t.Fatal(err)
	}
	var current primary
	current.address.Store(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 2})
	if err := current.tryFirst(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	order := fmt.Sprint(config.Port, config.TLSConfig != nil)
	for _, host := range config.Fallbacks {
		order += fmt.Sprint(", ", host.Port, host.TLSConfig != nil)
	}
	if order != "2 true, 2 false, 1 true, 1 false" {
		t.Errorf("the order is %s", order)
	}
}
