package tickets

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// Port is where the service listens.
const Port = ":9090"

type taker func() (int64, error)

// service is what protoc would make of one method on well-known types.
var service = grpc.ServiceDesc{
	ServiceName: "Tickets",
	HandlerType: (*any)(nil),
	Methods:     []grpc.MethodDesc{{MethodName: "Take", Handler: handleTake}},
}

//nolint:revive // gRPC sets the order of the arguments.
func handleTake(server any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	if err := decode(new(emptypb.Empty)); err != nil {
		return nil, err
	}
	number, err := server.(taker)()
	return wrapperspb.Int64(number), err
}

func listen(c *counter) error {
	listener, err := net.Listen("tcp", Port)
	if err != nil {
		return err
	}
	return NewServer(c.take).Serve(listener)
}

// NewServer answers each call with take.
func NewServer(take func() (int64, error)) *grpc.Server {
	server := grpc.NewServer()
	server.RegisterService(&service, taker(take))
	return server
}

// Client calls the service.
type Client struct{ conn *grpc.ClientConn }

// NewClient connects to host when it is first used.
func NewClient(host string) (*Client, error) {
	conn, err := grpc.NewClient(host+Port, grpc.WithTransportCredentials(insecure.NewCredentials()))
	return &Client{conn}, err
}

// Take waits for the service to be there, and returns a number that nobody has had.
func (c *Client) Take(ctx context.Context) (int64, error) {
	var number wrapperspb.Int64Value
	err := c.conn.Invoke(ctx, "/Tickets/Take", new(emptypb.Empty), &number, grpc.WaitForReady(true))
	return number.GetValue(), err
}
