package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Counter is a shared int64 that starts at zero. It is a [Value] that holds a
// decimal number, and has the same guarantee.
type Counter struct {
	value *Value
	key   adderKey
}

// NewCounter returns the counter at path.
func NewCounter(c zkclient.Client, path string, opts ...Option) *Counter {
	v := NewValue(c, path, opts...)
	return &Counter{v, adderKey{path, fmt.Sprint(v.acl.fixed == nil, v.acl.fixed)}}
}

// Get returns the count.
func (c *Counter) Get(ctx context.Context) (int64, error) {
	node, err := c.value.Get(ctx)
	if err != nil {
		return 0, err
	}
	count, err := parseCount(node.Data)
	return count, c.value.wrap("get", err)
}

// Add adds delta, once, and returns the sum. After an error nothing was added,
// unless that is [ErrOutcomeUnknown]. A sum that does not fit is refused with
// strconv.ErrRange.
//
// Calls on one client that overlap in time share their writes.
func (c *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	if err := cmp.Or(c.value.invalid, ctx.Err()); err != nil {
		return 0, c.value.wrap("add to", err)
	}
	sum, err := c.add(ctx, delta)
	return sum, c.value.wrap("add to", err)
}

func checkedSum(count, delta int64) (int64, error) {
	sum := count + delta
	if overflowed := (sum < count) != (delta < 0); overflowed {
		return 0, fmt.Errorf("%d + %d: %w", count, delta, strconv.ErrRange)
	}
	return sum, nil
}

func (c *Counter) update(ctx context.Context, change func(int64) (int64, error)) (int64, error) {
	data, err := c.value.update(ctx, func(old []byte) ([]byte, error) {
		count, err := parseCount(old)
		if err == nil {
			count, err = change(count)
		}
		return strconv.AppendInt(nil, count, 10), err
	})
	if err != nil {
		return 0, err
	}
	return parseCount(data)
}

func parseCount(data []byte) (int64, error) {
	if len(data) == 0 {
		return 0, nil
	}
	count, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("its data %.40q is not a count: %w", data, errors.Unwrap(err))
	}
	return count, nil
}
