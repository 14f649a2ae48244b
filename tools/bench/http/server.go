// net/http, as a server or as a hop: server PORT [UPSTREAM_PORT].
//
// The hop calls its Transport directly and reuses its buffers, which is cheaper than ReverseProxy.
// As a server it also has /slow, which is the dependency of the overload rows.
package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

var small = bytes.Repeat([]byte("x"), 100)

// Like most servers, it goes on with a request whose client has left.
var slowSlots = make(chan struct{}, 8)

func answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/slow" {
		slowSlots <- struct{}{}
		time.Sleep(20 * time.Millisecond)
		<-slowSlots
	}
	w.Header().Set("Content-Type", "text/plain")
	w.Write(small)
}

func hop(upstream string) http.HandlerFunc {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	buffers := sync.Pool{New: func() any { return new([65536]byte) }}
	return func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host, r.RequestURI = "http", upstream, ""
		reply, err := transport.RoundTrip(r)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer reply.Body.Close()
		for name, values := range reply.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(reply.StatusCode)
		buffer := buffers.Get().(*[65536]byte)
		defer buffers.Put(buffer)
		io.CopyBuffer(struct{ io.Writer }{w}, reply.Body, buffer[:])
	}
}

func main() {
	handler := http.HandlerFunc(answer)
	if len(os.Args) > 2 {
		handler = hop("127.0.0.1:" + os.Args[2])
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], handler))
}
