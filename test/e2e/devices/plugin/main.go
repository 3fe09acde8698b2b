// Command plugin is the real node's device plugin. It registers again whenever the kubelet restarts.
package main

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
)

const pollInterval = 500 * time.Millisecond

func main() {
	online, _ := filepath.Glob("/sys/devices/system/node/node[0-9]*") // The pattern is valid.
	for resource, zones := range devices.On(len(online)) {
		go func() {
			p := &plugin{resource: resource, zones: zones}
			for range time.Tick(pollInterval) {
				slog.Info("starting over", "resource", resource, "cause", p.serve(context.Background()))
			}
		}()
	}
	select {}
}

type plugin struct {
	v1beta1.UnimplementedDevicePluginServer
	resource string
	zones    map[string][]int64
}

// serve returns when its socket is gone: a starting kubelet removes them all.
func (p *plugin) serve(ctx context.Context) error {
	endpoint := path.Base(p.resource) + ".sock"
	socket := v1beta1.DevicePluginPath + endpoint
	_ = os.Remove(socket) // Left by a killed plugin, if there at all.
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	v1beta1.RegisterDevicePluginServer(server, p)
	go server.Serve(listener) //nolint:errcheck // The registration fails if serving does.
	defer server.Stop()

	for err = p.register(ctx, endpoint); err == nil; _, err = os.Stat(socket) {
		time.Sleep(pollInterval)
	}
	return err
}

func (p *plugin) register(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := grpc.NewClient("unix://"+v1beta1.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = v1beta1.NewRegistrationClient(conn).Register(ctx, &v1beta1.RegisterRequest{Version: v1beta1.Version, Endpoint: endpoint, ResourceName: p.resource})
	return err
}

func (p *plugin) GetDevicePluginOptions(context.Context, *v1beta1.Empty) (*v1beta1.DevicePluginOptions, error) {
	return &v1beta1.DevicePluginOptions{}, nil
}

func (p *plugin) ListAndWatch(_ *v1beta1.Empty, stream v1beta1.DevicePlugin_ListAndWatchServer) error {
	var reply v1beta1.ListAndWatchResponse
	for id, zones := range p.zones {
		device := &v1beta1.Device{ID: id, Health: v1beta1.Healthy}
		for _, zone := range zones {
			device.Topology = &v1beta1.TopologyInfo{Nodes: append(device.GetTopology().GetNodes(), &v1beta1.NUMANode{ID: zone})}
		}
		reply.Devices = append(reply.Devices, device)
	}
	if err := stream.Send(&reply); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (p *plugin) Allocate(_ context.Context, request *v1beta1.AllocateRequest) (*v1beta1.AllocateResponse, error) {
	var reply v1beta1.AllocateResponse
	for range request.ContainerRequests {
		reply.ContainerResponses = append(reply.ContainerResponses, &v1beta1.ContainerAllocateResponse{Envs: map[string]string{"DEVICE": p.resource}})
	}
	return &reply, nil
}
