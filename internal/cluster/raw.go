package cluster

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
)

// Raw returns the reply to a GET of any path.
func (c *Client) Raw(ctx context.Context, absPath string, query map[string]string) ([]byte, error) {
	request := c.Core.Get().AbsPath(absPath).SetHeader("Accept", runtime.ContentTypeJSON+", */*").Timeout(pageTimeout)
	for name, value := range query {
		request.Param(name, value)
	}
	result := request.Do(ctx)
	content, _ := result.Raw()
	return content, result.Error()
}

// Get decodes that reply, for a kind that the client does not know.
func Get[T any](ctx context.Context, c *Client, absPath string, query map[string]string) (*T, error) {
	content, err := c.Raw(ctx, absPath, query)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(content, value)
}
