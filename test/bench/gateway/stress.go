//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/test/bench/report"
	"trysail.dev/trysail/test/fakeprovider"
)

// callAtOnce returns how many of the calls failed, and how many of the others did not get want.
func callAtOnce(calls int, url string, body, want []byte) (failed, different int) {
	var (
		running          sync.WaitGroup
		errors, mismatch atomic.Int64
	)
	for range calls {
		running.Go(func() {
			if got, err := call(url, body); err != nil {
				log.Print(err)
				errors.Add(1)
			} else if !bytes.Equal(got, want) {
				mismatch.Add(1)
			}
		})
	}
	running.Wait()
	return int(errors.Load()), int(mismatch.Load())
}

func (b *bench) addCount(measure, unit string, count int, target string, met bool) {
	b.rows = append(b.rows, report.Row{Measure: measure, Unit: unit, Value: float64(count), Target: target, Met: met})
}

// manyStreams starts them all in the same instant, which is the worst case for memory. Each lasts 20 seconds.
func (b *bench) manyStreams() error {
	name := fmt.Sprintf("%d concurrent 100 KB streams, events 100 ms apart", b.streams)
	log.Print(name)
	gateway, err := b.startGateway()
	if err != nil {
		return err
	}
	defer gateway.stop()
	options := answer
	options.EventInterval = 100 * time.Millisecond
	b.fake.Configure("", options)
	failed, _ := callAtOnce(b.streams, gateway.url, requestBody(anthropicModel, 100_000, true), nil)
	peak, err := gateway.peakMB()
	b.addCount(name+": errors", "requests", failed, "0", failed == 0)
	b.rows = append(b.rows, report.Row{Measure: name + ": peak RSS", Unit: "MB", Value: peak, Target: "at most 350", Met: peak <= 350})
	return err
}

func (b *bench) hiddenFaults() error {
	const name, clients = "Faults with hold: Response", 16
	log.Print(name)
	gateway, err := b.startGateway()
	if err != nil {
		return err
	}
	options := answer
	options.FixedID, options.Model = "fixed", anthropicModel
	b.fake.Configure("", options)
	body := requestBody(heldModel, 100_000, true)
	want, err := call(b.fakeURL+"/anthropic", body)
	if err != nil {
		return err
	}
	b.fake.SetLogging(fakeprovider.LogSummary)
	for i, fault := range []fakeprovider.Fault{fakeprovider.Throttled, fakeprovider.Overloaded, fakeprovider.ConnectionReset, fakeprovider.StreamCut} {
		b.fake.AddFaults(fakeprovider.Rule{Upstream: "faulty", Fault: fault, At: fakeprovider.LastToken, Probability: 0.3, Seed: uint64(i + 1)})
	}
	var requests, faults, failed, different int
	for ; faults < b.faults && failed == 0; requests += clients {
		f, d := callAtOnce(clients, gateway.url, body, want)
		failed, different, faults = failed+f, different+d, len(b.fake.Requests(fakeprovider.Filter{}).Faulted())
	}
	gateway.stop()
	spend, err := os.ReadFile(gateway.config + ".spend.json")
	metered := int(gjson.GetBytes(spend, "bench.requests").Int())
	tokens := int(gjson.GetBytes(spend, "bench.total.models.0.outputTokens").Int())

	b.addCount(name+": served", "faults", faults, fmt.Sprint("at least ", b.faults), faults >= b.faults)
	b.addCount(name+": errors that clients saw", "requests", failed, "0", failed == 0)
	b.addCount(name+": answers that differ", "requests", different, "0", different == 0)
	b.addCount(name+": metered", "requests", metered, fmt.Sprint(requests, ", each once"), metered == requests && tokens == requests*fakeprovider.OutputTokens)
	return err
}
