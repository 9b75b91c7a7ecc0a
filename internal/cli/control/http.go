package control

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/server/core"
)

const maxBody = 64 << 10

// handler writes nothing if it fails.
type handler func(http.ResponseWriter, *http.Request) error

// resource has a path's handlers, by method.
type resource map[string]handler

func (res resource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := res[r.Method]
	if r.Method == http.MethodHead {
		serve = res[http.MethodGet]
	}
	var err error
	switch {
	case serve == nil:
		allowed := strings.Join(slices.Sorted(maps.Keys(res)), ", ")
		w.Header().Set("Allow", allowed)
		err = refuse(http.StatusMethodNotAllowed, "%q takes %s, not %s", r.URL.Path, allowed, r.Method)
	case r.Method != http.MethodGet && r.URL.RawQuery != "":
		err = fmt.Errorf("a %s takes no query", r.Method)
	default:
		err = serve(w, r)
	}
	if err != nil {
		writeError(w, err)
	}
}

// refusal is an error with a status. Any other error is a 400.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	} else if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		status = http.StatusRequestEntityTooLarge
	}
	writeJSON(w, status, map[string]string{"error": err.Error()})
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the caller has gone.
}

// get makes a handler of a question that takes the given parameters.
func get[T any](answer func(*http.Request) (T, error), parameters ...string) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := checkQuery(r, parameters); err != nil {
			return err
		}
		value, err := answer(r)
		if err == nil {
			writeJSON(w, http.StatusOK, value)
		}
		return err
	}
}

func checkQuery(r *http.Request, parameters []string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("the query: %w", err)
	}
	for name, values := range query {
		if !slices.Contains(parameters, name) {
			return fmt.Errorf("there is no parameter %q; this path takes %v", name, parameters)
		}
		if len(values) > 1 {
			return fmt.Errorf("the parameter %q is repeated", name)
		}
	}
	return nil
}

// act makes a handler of an action that takes no body.
func (a *api) act(action func(*http.Request) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if _, err := readBody[struct{}](w, r); err != nil {
			return fmt.Errorf("this takes no body: %w", err)
		}
		if err := action(r); err != nil {
			return err
		}
		a.acted(w)
		return nil
	}
}

func (a *api) acted(w http.ResponseWriter) {
	a.actions.Add(1)
	writeJSON(w, http.StatusOK, struct{}{})
}

// readBody reads one JSON object, whatever the content type says. No body is an empty object.
func readBody[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil || len(body) == 0 {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	switch mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case body[0] != '{':
		return value, errors.New("the body is not a JSON object")
	case mistyped:
		return value, fmt.Errorf("%q must be of type %v, not %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	case err != nil:
		return value, fmt.Errorf("the body: %w", err)
	case decoder.InputOffset() < int64(len(body)):
		return value, errors.New("the body goes on after its JSON object")
	}
	return value, nil
}

// choose finds name in a table, or lists what there is.
func choose[T any](what string, table map[string]T, name string) (T, error) {
	value, ok := table[name]
	if !ok {
		return value, fmt.Errorf("there is no %s %q; there are %v", what, name, slices.Sorted(maps.Keys(table)))
	}
	return value, nil
}

// pathParameter requires the parameter if fallback is empty.
func pathParameter(r *http.Request, fallback string) (string, error) {
	if path := r.URL.Query().Get("path"); path != "" {
		return path, core.CheckPath(path)
	}
	if fallback == "" {
		return "", errors.New(`the parameter "path" is missing`)
	}
	return fallback, nil
}

func countParameter(r *http.Request, name string, fallback int) (int, error) {
	if !r.URL.Query().Has(name) {
		return fallback, nil
	}
	text := r.URL.Query().Get(name)
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%s must be a whole number, 0 or more, not %q", name, text)
	}
	return count, nil
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%s must be a positive duration, such as "500ms" or "2s", not %q`, name, text)
	}
	return d, nil
}
