package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports are below the kernel's ephemeral range, so that no outgoing connection takes one while its daemon is stopped.
const firstPort, portCount = 20000, 12000

// portAllocator allocates free loopback ports, and locks them against other sandboxes.
type portAllocator struct {
	locks []net.Listener
	err   error // set if an allocation has failed
}

func (p *portAllocator) allocateAddress() string { return fmt.Sprint("localhost:", p.allocatePort()) }

func (p *portAllocator) allocatePort() int {
	var config net.ListenConfig
	var err error
	for range 100 {
		port := firstPort + rand.N(portCount)
		var lock, probe net.Listener
		// An abstract socket is a machine-wide lock that is released when its process exits.
		if lock, err = config.Listen(context.Background(), "unix", fmt.Sprint("@jobdrop-sandbox-", port)); err != nil {
			continue
		}
		p.locks = append(p.locks, lock)
		if probe, err = config.Listen(context.Background(), "tcp4", fmt.Sprint("127.0.0.1:", port)); err == nil {
			probe.Close()
			return port
		}
	}
	p.err = errors.Join(p.err, fmt.Errorf("find a free port: %w", err))
	return 0
}

func (p *portAllocator) releaseLocks() {
	for _, lock := range p.locks {
		lock.Close()
	}
}
