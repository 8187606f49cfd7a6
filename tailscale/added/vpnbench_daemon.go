// vpnbench adds this file to Tailscale's cmd/tailscaled. It keeps the daemon off the host's routing,
// and inside the testbed. Nothing here is on a packet's path.

package main

import (
	"log"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"tailscale.com/net/netmon"
	"tailscale.com/net/stun"
	"tailscale.com/wgengine/router"
)

// Peers probe whatever address a node learns by STUN, so it learns one that leads nowhere.
var discardPort = netip.MustParseAddrPort("127.0.0.1:9")

func init() {
	// Tailscale's own router takes rules 5210 to 5270 and table 52, also from a Tailscale that has them.
	router.HookNewUserspaceRouter.Set(func(with router.NewOpts) (router.Router, error) {
		// A pointer, since tailscaled compares routers.
		return &struct{ router.Router }{router.NewFake(with.Logf)}, nil
	})
	// Other targets' tunnels come and go, and each would make it look for its path afresh.
	netmon.IsInterestingInterface = func(link netmon.Interface, _ []netip.Prefix) bool {
		return !strings.HasPrefix(link.Name, "vpnb")
	}
	if port := os.Getenv("VPNBENCH_STUN_PORT"); port != "" {
		socket, err := net.ListenPacket("udp4", "127.0.0.1:"+port)
		if err != nil {
			log.Fatal(err)
		}
		go answerSTUN(socket)
	}
}

// Without STUN, tailscaled drops its paths every 25 s. Answering here saves a port in the hub's firewall.
func answerSTUN(socket net.PacketConn) {
	packet, started := make([]byte, 1500), time.Now()
	for {
		size, sender, err := socket.ReadFrom(packet)
		if err != nil {
			log.Fatal(err)
		}
		if id, err := stun.ParseBindingRequest(packet[:size]); err == nil {
			// An answer can overtake tailscaled's note that it could send. It would then open its socket
			// anew, and lose its path. Only while it connects is that better than waiting.
			if time.Since(started) > 2*time.Second {
				time.Sleep(50 * time.Millisecond)
			}
			socket.WriteTo(stun.Response(id, discardPort), sender)
		}
	}
}
