package kubeclient

import "context"

// LogIn reads what Kubernetes shows to every user that it knows, and to nobody else.
func (c *Client) LogIn(ctx context.Context) error {
	return c.api.CoreV1().RESTClient().Get().AbsPath("/api").Do(ctx).Error()
}
