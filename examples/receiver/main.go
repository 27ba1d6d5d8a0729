// Receiver is a small app that hears of payments from Tallyhook. It shows the
// three duties of a real one: verify, ignore repeats, and answer 2xx only once the work is stored.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9000", "address to serve on")
	journal := flag.String("journal", "receiver.jsonl", "file that stands in for the shop's database")
	flag.Parse()
	secret := os.Getenv("WEBHOOK_SECRET")
	if secret == "" {
		log.Fatal("Set WEBHOOK_SECRET to the destination's secret, which starts with whsec_.")
	}
	shop, err := openShop(secret, *journal, log.New(os.Stdout, "", 0))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s/", *listen)
	log.Fatal((&http.Server{Addr: *listen, Handler: shop, ReadTimeout: 10 * time.Second}).ListenAndServe())
}
