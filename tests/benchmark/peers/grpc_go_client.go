// The benchmark's load through grpc-go: grpc_go_client ADDRESSES_FILE REQUEST_FILE CALLS.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
)

const inFlight = 256

// bytesCodec sends and receives messages that are already encoded.
type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (bytesCodec) Unmarshal(encoded []byte, message any) error {
	*message.(*[]byte) = encoded
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if os.Args[1] == "--version" {
		fmt.Println(grpc.Version)
		return
	}
	var servers []*grpc.ClientConn
	for _, address := range strings.Fields(string(must(os.ReadFile(os.Args[1])))) {
		servers = append(servers, must(grpc.Dial(address, grpc.WithInsecure(), grpc.WithNoProxy())))
	}
	request, calls := must(os.ReadFile(os.Args[2])), must(strconv.Atoi(os.Args[3]))

	var right atomic.Int64
	var running sync.WaitGroup
	running.Add(inFlight)
	for first := 0; first < inFlight; first++ {
		go func(first int) {
			defer running.Done()
			for call := first; call < calls; call += inFlight {
				var reply []byte
				server := servers[call%len(servers)]
				err := server.Invoke(context.Background(), "/echo.Echo/Say", &request, &reply, grpc.ForceCodec(bytesCodec{}))
				if err == nil && len(reply) == len(request) {
					right.Add(1)
				}
			}
		}(first)
	}
	running.Wait()
	fmt.Printf("{\"ok\": %d}\n", right.Load())
}
