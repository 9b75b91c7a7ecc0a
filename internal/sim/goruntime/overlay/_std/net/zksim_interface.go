package net

import zksim "internal/synctest"

// A simulated machine has a loopback interface, and one other.

const zksimLoopback, zksimEthernet = 1, 2

func zksimInterfaces(index int) ([]Interface, error) {
	if !zksim.Owned() {
		return interfaceTable(index)
	}
	own, err := zksimLookup(zksimOwnNetwork().Hostname())
	return []Interface{
		{Index: zksimLoopback, MTU: 65536, Name: "lo", Flags: FlagUp | FlagRunning | FlagLoopback},
		{Index: zksimEthernet, MTU: 1500, Name: "eth0", HardwareAddr: append(HardwareAddr{2, 0}, own.To4()...), Flags: FlagUp | FlagRunning | FlagBroadcast},
	}, err
}

// zksimInterfaceAddrs gives those of all if it is given none.
func zksimInterfaceAddrs(of *Interface) ([]Addr, error) {
	if !zksim.Owned() {
		return interfaceAddrTable(of)
	}
	own, err := zksimLookup(zksimOwnNetwork().Hostname())
	all := []Addr{&IPNet{IPv4(127, 0, 0, 1), CIDRMask(8, 32)}, &IPNet{own, CIDRMask(8, 32)}}
	switch {
	case of == nil:
		return all, err
	case of.Index == zksimLoopback:
		return all[:1], err
	}
	return all[1:], err
}
