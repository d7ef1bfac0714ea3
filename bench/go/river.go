// Usage: river enqueue DATABASE_URL < JSON_LINES, or river work DATABASE_URL RECEIVER_URL
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	connections   = 16
	maxWorkers    = 2000
	gcPercent     = 400
	fetchCooldown = 20 * time.Millisecond
)

type order struct {
	Order  int64  `json:"order"`
	Status string `json:"status"`
	Amount string `json:"amount"`
	Note   string `json:"note"`
}

func (order) Kind() string { return "post" }

// One POST for each job, on kept-alive connections.
type poster struct {
	river.WorkerDefaults[order]
	url       string
	transport *http.Transport
}

func (p *poster) Work(ctx context.Context, job *river.Job[order]) error {
	body := must(json.Marshal(job.Args))
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Webhook-Id": {strconv.FormatInt(job.ID, 10)}}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func enqueue(ctx context.Context, driver *riverpgxv5.Driver) {
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	var jobs []river.InsertManyParams
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var args order
		if err := input.Decode(&args); err != nil {
			log.Fatal(err)
		}
		jobs = append(jobs, river.InsertManyParams{Args: args})
	}
	client := must(river.NewClient(driver, &river.Config{}))
	for batch := range slices.Chunk(jobs, 5000) {
		must(client.InsertManyFast(ctx, batch))
	}
}

func work(ctx context.Context, driver *riverpgxv5.Driver, url string) {
	debug.SetGCPercent(gcPercent)
	workers := river.NewWorkers()
	transport := &http.Transport{MaxConnsPerHost: connections, MaxIdleConnsPerHost: connections, DisableCompression: true}
	river.AddWorker(workers, &poster{url: url, transport: transport})
	client := must(river.NewClient(driver, &river.Config{
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}},
		FetchCooldown:     fetchCooldown,
		FetchPollInterval: fetchCooldown,
		JobTimeout:        -1,
	}))
	if err := client.Start(ctx); err != nil {
		log.Fatal(err)
	}
	<-client.Stopped()
}

func main() {
	ctx := context.Background()
	driver := riverpgxv5.New(must(pgxpool.New(ctx, os.Args[2])))
	if os.Args[1] == "enqueue" {
		enqueue(ctx, driver)
	} else {
		work(ctx, driver, os.Args[3])
	}
}
