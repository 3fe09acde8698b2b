package notification_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

func ExampleTrigger() {
	trigger := notification.NewTrigger()
	trigger.Fire(notification.Poll)
	trigger.Fire(notification.Touch)
	trigger.Fire(notification.Touch)

	<-trigger.Ready()
	causes := trigger.Take().Causes
	fmt.Println(causes.Has(notification.Poll), causes.Has(notification.Touch), causes.Has(notification.Cluster))
	fmt.Println("left:", trigger.Take().Causes)
	// Output:
	// true true false
	// left: 0
}

func ExampleTrigger_WatchPaths() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	trigger, file := notification.NewTrigger(), filepath.Join(dir, "rte", "notify")
	touch := func(error) { _ = os.Chtimes(file, time.Now(), time.Now()) }
	go func() { _ = trigger.WatchPaths(ctx, notification.Paths{NotifyFile: file, Armed: touch}) }()

	select {
	case <-trigger.Ready():
		fmt.Println("touched:", trigger.Take().Causes.Has(notification.Touch))
	case <-ctx.Done():
	}
	// Output: touched: true
}
