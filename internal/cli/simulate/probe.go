package simulate

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// probe asks for a URL from a replica's own machine. It starts only once the faults are over, so that the search does not aim at it.
type probe struct {
	*replica
	url string

	life    int   // in which it runs
	problem error // with the latest answer
}

var errNotAsked = errors.New("it has only just started")

// check is an eventual one.
func (p *probe) check() error {
	if p.life != p.Life() || p.life == 0 {
		p.life, p.problem = p.Life(), errNotAsked
		p.Go(p.keepAsking)
	}
	if p.problem != nil {
		return fmt.Errorf("%s does not come to answer at %s: %w", p.name, p.url, p.problem)
	}
	return nil
}

func (p *probe) keepAsking() {
	const interval, timeout = 5 * time.Second, 5 * time.Second
	client := &http.Client{
		Timeout: timeout,
		// No real machine is reached, and the simulated clock is outside any certificate's time.
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for {
		p.problem = ask(client, p.url)
		time.Sleep(interval)
	}
}

func ask(client *http.Client, address string) error {
	response, err := client.Get(address)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("its status is %s", response.Status)
	}
	return nil
}
