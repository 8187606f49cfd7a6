// vpnbench adds this file to Tailscale's cmd/tailscaled, as the command `tailnet CONFIG CERT KEY`: the
// control server and the relay of one run, on one TCP port of the hub.

package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"log"
	"net/http"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"time"

	"tailscale.com/derp/derpserver"
	"tailscale.com/tailcfg"
	"tailscale.com/tstest/integration/testcontrol"
	"tailscale.com/types/key"
)

const (
	onlyRegion = 1
	keepAlive  = 50 * time.Second
)

type member struct {
	Name      string
	Address   netip.Addr
	Relay     netip.AddrPort   // As this member reaches it.
	Endpoints []netip.AddrPort // Where its peers may dial it.
	STUNPort  int
}

type tailnet struct {
	Listen  string
	AuthKey string
	Members []member // The hub first.

	control *testcontrol.Server
	lock    sync.Mutex
	joined  map[string]*tailcfg.Node
	changed chan struct{} // Closed and replaced at each change of joined.
}

func init() {
	serve := serveTailnet
	subCommands["tailnet"] = &serve
}

func serveTailnet(arguments []string) error {
	config, err := os.ReadFile(arguments[0])
	if err != nil {
		return err
	}
	t := &tailnet{joined: map[string]*tailcfg.Node{}, changed: make(chan struct{})}
	if err := json.Unmarshal(config, t); err != nil {
		return err
	}
	// Its own maps would hand out addresses from 100.64.0.0/10, which a host's Tailscale claims.
	t.control = &testcontrol.Server{RequireAuthKey: t.AuthKey, AltMapStream: t.streamMaps}
	relay := derpserver.New(key.NewNode(), log.Printf)
	relay.SetVerifyClientURL("https://" + t.Members[0].Relay.String() + "/admit")

	// The control server exits on a path that it does not know.
	routes := http.NewServeMux()
	routes.Handle("/key", t.control)
	routes.Handle("/ts2021", t.control)
	routes.Handle("/derp", derpserver.Handler(relay))
	routes.HandleFunc("/admit", t.admit)

	identity, err := tls.LoadX509KeyPair(arguments[1], arguments[2])
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", t.Listen, &tls.Config{Certificates: []tls.Certificate{identity}})
	if err != nil {
		return err
	}
	log.Print("the tailnet is ready")
	return http.Serve(listener, routes)
}

// The relay carries nothing for strangers.
func (t *tailnet) admit(w http.ResponseWriter, r *http.Request) {
	var asked tailcfg.DERPAdmitClientRequest
	json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&asked)
	json.NewEncoder(w).Encode(tailcfg.DERPAdmitClientResponse{Allow: t.control.Node(asked.NodePublic) != nil})
}

func (t *tailnet) streamMaps(ctx context.Context, w testcontrol.MapStreamWriter, asked *tailcfg.MapRequest) {
	number := t.join(asked)
	if number < 0 || !asked.Stream {
		return
	}
	var sent *tailcfg.MapResponse
	for {
		current, changed := t.mapFor(number)
		if !reflect.DeepEqual(current, sent) {
			w.SendMapMessage(current)
			sent = current
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(keepAlive):
			w.SendMapMessage(&tailcfg.MapResponse{KeepAlive: true})
		}
	}
}

// join notes a node's keys, and gives its place among the members, or -1 for a stranger.
func (t *tailnet) join(asked *tailcfg.MapRequest) int {
	registered := t.control.Node(asked.NodeKey)
	for number, one := range t.Members {
		if registered == nil || registered.Name != one.Name {
			continue
		}
		addresses := []netip.Prefix{netip.PrefixFrom(one.Address, one.Address.BitLen())}
		// Every subnet route that a member advertises is approved.
		var routes []netip.Prefix
		if asked.Hostinfo != nil {
			routes = asked.Hostinfo.RoutableIPs
		}
		t.lock.Lock()
		defer t.lock.Unlock()
		t.joined[one.Name] = &tailcfg.Node{
			ID:                tailcfg.NodeID(number + 1),
			StableID:          tailcfg.StableNodeID(one.Name),
			Name:              one.Name + ".vpnbench.invalid.",
			User:              registered.User,
			Machine:           registered.Machine,
			MachineAuthorized: true,
			Key:               asked.NodeKey,
			DiscoKey:          asked.DiscoKey,
			Cap:               asked.Version,
			Hostinfo:          (&tailcfg.Hostinfo{Hostname: one.Name}).View(),
			Addresses:         addresses,
			AllowedIPs:        append(addresses, routes...),
			PrimaryRoutes:     routes,
			Endpoints:         one.Endpoints,
			HomeDERP:          onlyRegion,
			Online:            new(true),
		}
		close(t.changed)
		t.changed = make(chan struct{})
		return number
	}
	return -1
}

// mapFor gives what one member may know: the hub sees every spoke, and a spoke only the hub.
func (t *tailnet) mapFor(number int) (*tailcfg.MapResponse, <-chan struct{}) {
	t.lock.Lock()
	defer t.lock.Unlock()
	self := t.Members[number]
	response := &tailcfg.MapResponse{
		Node:         t.joined[self.Name],
		Domain:       "vpnbench.invalid",
		DERPMap:      relayMap(self),
		PacketFilter: tailcfg.FilterAllowAll,
	}
	for other, one := range t.Members {
		if peer := t.joined[one.Name]; peer != nil && (other == 0) != (number == 0) {
			response.Peers = append(response.Peers, peer)
		}
	}
	return response, t.changed
}

func relayMap(self member) *tailcfg.DERPMap {
	address := self.Relay.Addr().String()
	relay := &tailcfg.DERPNode{
		Name: "relay", RegionID: onlyRegion, HostName: address, DERPPort: int(self.Relay.Port()),
		IPv4: address, IPv6: "none", STUNPort: -1,
	}
	if self.Relay.Addr().Is6() {
		relay.IPv4, relay.IPv6 = "none", address
	}
	stun := &tailcfg.DERPNode{
		Name: "stun", RegionID: onlyRegion, HostName: "127.0.0.1", STUNOnly: true,
		IPv4: "127.0.0.1", IPv6: "none", STUNPort: self.STUNPort,
	}
	region := &tailcfg.DERPRegion{RegionID: onlyRegion, RegionCode: "hub", Nodes: []*tailcfg.DERPNode{stun, relay}}
	return &tailcfg.DERPMap{OmitDefaultRegions: true, Regions: map[int]*tailcfg.DERPRegion{onlyRegion: region}}
}
